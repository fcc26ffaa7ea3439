extends RefCounted
## What the 2D and 3D ray sensors share. Rays run from the centre outwards, right and left in turn.


## In radians, to the right of straight ahead.
static func angle_of(ray: int, rays_per_side: int, half_width: float) -> float:
	if ray == 0:
		return 0.0
	return deg_to_rad(half_width) * ((ray + 1) >> 1) / rays_per_side * (1 if ray % 2 else -1)


## A slot for each group that the collider is in, one for a miss, and the share of the ray's length.
static func add_reading(values: PackedFloat32Array, groups: PackedStringArray, collider: Object, share: float) -> void:
	for group in groups:
		values.append(1.0 if collider is Node and collider.is_in_group(group) else 0.0)
	values.append(0.0 if collider else 1.0)
	values.append(share)
