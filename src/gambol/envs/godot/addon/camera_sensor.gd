class_name GambolCameraSensor
extends Node
## A picture from where its parent is: a Node3D looks along its -Z axis, and a Node2D is at the picture's centre.

const _GROUP := &"gambol_cameras"

static var _drawn_at := -1

@export var size := Vector2i(48, 48)
@export var grayscale := false
@export_range(1, 179, 1, "degrees") var field_of_view := 75.0
## In 2D: pixels of the picture for each of the game's.
@export var zoom := 0.25
@export_flags_3d_render var cull_mask := 0xFFFFF

var _viewport := SubViewport.new()
var _camera: Camera3D


func _ready() -> void:
	add_to_group(_GROUP)
	_viewport.size = size
	_viewport.render_target_update_mode = SubViewport.UPDATE_DISABLED
	add_child(_viewport)
	if get_parent() is Node3D:
		_camera = Camera3D.new()
		_camera.fov = field_of_view
		_camera.cull_mask = cull_mask
		_viewport.add_child(_camera)
	else:
		_viewport.world_2d = get_viewport().find_world_2d()


## Call this from get_obs().
func observe() -> Image:
	var format := Image.FORMAT_L8 if grayscale else Image.FORMAT_RGB8
	if DisplayServer.get_name() == "headless":
		GambolLink.shared().fail("A camera sensor needs graphics. It cannot run with --no-graphics, and with no display it needs xvfb-run.")
		return Image.create_empty(size.x, size.y, false, format)
	if _drawn_at != Engine.get_physics_frames():  # A fast game has many ticks for each frame that it draws.
		_drawn_at = Engine.get_physics_frames()
		get_tree().call_group(_GROUP, "_aim")
		RenderingServer.force_draw(false)
	var image := _viewport.get_texture().get_image()
	image.convert(format)
	return image


func _aim() -> void:
	if _camera:
		_camera.global_transform = get_parent().global_transform
		_camera.force_update_transform()
	else:
		var centred := Transform2D(0.0, Vector2(zoom, zoom), 0.0, Vector2(size) / 2)
		_viewport.canvas_transform = centred * get_parent().global_transform.orthonormalized().affine_inverse()
	_viewport.render_target_update_mode = SubViewport.UPDATE_ONCE
