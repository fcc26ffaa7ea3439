extends Node
## An autoload that switches off the Sync node of Godot RL Agents, and drives its controllers through Gambol's add-on.


class Adapter:
	extends GambolAgent

	@onready var controller := get_parent()

	func _physics_process(_delta: float) -> void:
		add_reward(controller.get_reward())
		controller.zero_reward()
		if controller.done:
			controller.done = false
			end_episode()

	func get_obs() -> Dictionary:
		return controller.get_obs()

	func get_action_space() -> Dictionary:
		return controller.get_action_space()

	func set_action(action: Dictionary) -> void:
		controller.set_action(action)


func _enter_tree() -> void:
	get_tree().node_added.connect(_switch_off_sync)


func _switch_off_sync(node: Node) -> void:
	if node.name == "Sync":
		node.set_script(null)


func _ready() -> void:
	await get_tree().process_frame
	for controller in get_tree().get_nodes_in_group("AGENT"):
		var adapter := Adapter.new()
		adapter.decision_period = 8  # The Sync node's.
		adapter.time_limit = 0.0
		controller.set_heuristic("model")
		controller.add_child(adapter)
