class_name Ship
extends Node2D

enum Drive { OFF, ON, BOOST }

const SPEED := 240.0
const RADIUS := 10.0
const _TURN := 4.5  # Radians a second.
const _GRIP := 5.0
const _RECHARGE := 2.5  # Seconds.

var steer := 0.0
var velocity := Vector2.ZERO
var charge := 1.0

var _thrust := 0.0
var _trail := PackedVector2Array()


func launch(from: Vector2) -> void:
	position = from
	rotation = randf() * TAU
	velocity = Vector2.ZERO
	steer = 0.0
	charge = 1.0
	_thrust = 0.0
	_trail.clear()


func set_engine(drive: int) -> void:
	_thrust = 0.0 if drive == Drive.OFF else 1.0
	if drive == Drive.BOOST:
		velocity += transform.x * SPEED
		charge = 0.0


func fly(delta: float) -> void:
	rotation += steer * _TURN * delta
	velocity = velocity.lerp(transform.x * SPEED * _thrust, _GRIP * delta)
	position = (position + velocity * delta).clamp(Sector.BOUNDS.position, Sector.BOUNDS.end)
	charge = minf(charge + delta / _RECHARGE, 1.0)


func _process(_delta: float) -> void:
	_trail.append(position)
	_trail = _trail.slice(-45)
	queue_redraw()


func _draw() -> void:
	var to_local_space := transform.affine_inverse()
	for i in range(1, _trail.size()):
		var age := float(i) / _trail.size()
		draw_line(to_local_space * _trail[i - 1], to_local_space * _trail[i], Color(0.4, 0.7, 1, 0.35 * age), 5 * age, true)
	var flame := 10.0 + velocity.length() / 14.0 + 3.0 * sin(Time.get_ticks_msec() / 20.0)
	if _thrust > 0.0:
		draw_colored_polygon([Vector2(-7, -5), Vector2(-flame, 0), Vector2(-7, 5)], Color("ffb347"))
	draw_colored_polygon([Vector2(17, 0), Vector2(-12, 12), Vector2(-6, 0), Vector2(-12, -12)], Color("e8f1ff"))
	draw_circle(Vector2(3, 0), 3.5, Color("3aa7ff") if charge >= 1.0 else Color("44506b"))
