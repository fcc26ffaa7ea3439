class_name Asteroid
extends StaticBody2D

var radius := randf_range(24.0, 44.0)

var _outline := PackedVector2Array()


func _ready() -> void:
	var collider := CollisionShape2D.new()
	collider.shape = CircleShape2D.new()
	collider.shape.radius = radius + Ship.RADIUS  # So that a ray shows where the ship would hit.
	add_child(collider)
	for corner in 11:
		_outline.append(Vector2.from_angle(corner * TAU / 11) * radius * randf_range(0.88, 1.1))


func _draw() -> void:
	draw_colored_polygon(_outline, Color("5a5368"))
	draw_polyline(_outline + _outline.slice(0, 1), Color("9088a5"), 2.0, true)
	for crater in 3:
		draw_circle(_outline[crater * 4] * 0.5, radius * (0.12 + 0.04 * crater), Color("453f52"))
