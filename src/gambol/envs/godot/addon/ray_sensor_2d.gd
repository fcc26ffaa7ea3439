class_name GambolRaySensor2D
extends Node2D
## A fan of rays around its +X axis. They pass through the body that it is on.

const Fan := preload("fan.gd")

@export_range(0, 50, 1) var rays_per_side := 4
@export_range(0, 180, 1, "degrees") var half_width := 90.0
@export var length := 300.0
@export_flags_2d_physics var collision_mask := 1
@export var sees_areas := true
## Node groups that it tells apart.
@export var groups: PackedStringArray = []


## Call this from get_obs().
func observe() -> PackedFloat32Array:
	var query := PhysicsRayQueryParameters2D.create(global_position, global_position, collision_mask, _own_bodies())
	query.collide_with_areas = sees_areas
	var space := get_world_2d().direct_space_state
	var ahead := global_transform.x.normalized() * length
	var right := global_transform.y.normalized() * length
	var values := PackedFloat32Array()
	for ray in 2 * rays_per_side + 1:
		var angle := Fan.angle_of(ray, rays_per_side, half_width)
		query.to = query.from + ahead * cos(angle) + right * sin(angle)
		var hit := space.intersect_ray(query)
		var share: float = query.from.distance_to(hit["position"]) / length if hit else 1.0
		Fan.add_reading(values, groups, hit.get("collider"), share)
	return values


func _own_bodies() -> Array[RID]:
	var bodies: Array[RID] = []
	var node := get_parent()
	while node:
		if node is CollisionObject2D:
			bodies.append(node.get_rid())
		node = node.get_parent()
	return bodies
