class_name Sector
extends Node2D
## The rules: collect three crystals, and touch no asteroid. It knows nothing of learning.

signal approached(pixels: float)
signal collected
signal cleared
signal crashed

const BOUNDS := Rect2(30, 60, 900, 510)
const CRYSTALS := 3
const _REACH := 28.0
const _CLEARANCE := 45.0

var crystal := Vector2.ZERO

var _left := CRYSTALS
var _asteroids: Array[Asteroid] = []
var _stars := PackedVector3Array()

@onready var pilot: GambolAgent = $Ship/Pilot
@onready var _ship: Ship = $Ship


func _ready() -> void:
	for star in 140:
		_stars.append(Vector3(randf() * 960, randf() * 600, randf()))
	set_physics_process(false)
	set_process(position == Vector2.ZERO)  # Only the first is on the screen.
	_ship.set_process(is_processing())


func start(asteroids: int) -> void:
	for old in _asteroids:
		old.free()
	_asteroids.clear()
	for index in asteroids:
		var asteroid := Asteroid.new()
		asteroid.position = _free_place(_CLEARANCE + asteroid.radius)
		add_child(asteroid)
		_asteroids.append(asteroid)
	_ship.launch(_free_place(_CLEARANCE))
	crystal = _free_place(_CLEARANCE)
	_left = CRYSTALS
	set_physics_process(true)


func _free_place(clearance: float) -> Vector2:
	var place := Vector2.ZERO
	for attempt in 50:
		place = BOUNDS.position + BOUNDS.size * Vector2(randf_range(0.05, 0.95), randf_range(0.05, 0.95))
		if not _is_near_an_asteroid(place, clearance):
			break
	return place


func _is_near_an_asteroid(place: Vector2, distance: float) -> bool:
	for asteroid in _asteroids:
		if place.distance_to(asteroid.position) < asteroid.radius + distance:
			return true
	return false


func _physics_process(delta: float) -> void:
	var before := _ship.position.distance_to(crystal)
	_ship.fly(delta)
	var distance := _ship.position.distance_to(crystal)
	approached.emit(before - distance)
	if _is_near_an_asteroid(_ship.position, Ship.RADIUS):
		crashed.emit()
	elif distance < _REACH:
		_left -= 1
		crystal = _free_place(_CLEARANCE)
		collected.emit()
		if _left == 0:
			cleared.emit()


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	if not is_processing():
		return
	var time := Time.get_ticks_msec() / 1000.0
	for star in _stars:
		draw_rect(Rect2(star.x, star.y, 1 + star.z, 1 + star.z), Color(1, 1, 1, 0.35 + 0.25 * sin(time + 40 * star.z)))
	draw_rect(BOUNDS.grow(14), Color("27345c"), false, 2.0)
	draw_circle(crystal, 22 + 3 * sin(4 * time), Color(0.3, 1, 0.75, 0.14))
	_draw_crystal(crystal, 1.0, Color("4dffc3"))
	for index in CRYSTALS:
		_draw_crystal(Vector2(880 + 24 * index, 26), 0.7, Color("4dffc3") if index < CRYSTALS - _left else Color("27345c"))


func _draw_crystal(centre: Vector2, size: float, color: Color) -> void:
	var corners := Transform2D(0.0, Vector2(size, size), 0.0, centre) * PackedVector2Array([Vector2(0, -15), Vector2(10, 0), Vector2(0, 15), Vector2(-10, 0)])
	draw_colored_polygon(corners, color)
	draw_colored_polygon(corners.slice(0, 3), color.darkened(0.25))
