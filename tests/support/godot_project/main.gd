extends Node
## Small games whose right steps are known. `-- NAME` chooses one.


## It sees its age in ticks and its last action, and is paid 1 for each tick.
class Counter:
	extends GambolAgent

	var ticks := 0
	var last := [0.0, 0.0, 0.0]
	var height := 0.0
	var sensors := {}

	func _physics_process(_delta: float) -> void:
		ticks += 1
		add_reward(1.0)

	func begin_episode() -> void:
		ticks = 0
		height = get_parameter("height", -1.0)
		record_statistic("Begun", 1.0, "sum")

	func get_obs() -> Dictionary:
		var obs := {"state": [ticks, height], "last": last}
		for key: String in sensors:
			obs[key] = sensors[key].call()
		return obs

	func get_action_space() -> Dictionary:
		return {
			"z choice": {"size": 3, "action_type": "discrete"},
			"a push": {"size": 2, "action_type": "continuous"},
		}

	func get_action_mask() -> Dictionary:
		return {"z choice": [true, false, true]}

	func set_action(action: Dictionary) -> void:
		last = action["a push"] + [action["z choice"]]
		if action["z choice"] == 2:
			end_episode(Outcome.SUCCESS)

	func get_human_action() -> Dictionary:
		return {"z choice": 0, "a push": [0.25, -0.5]}


func _ready() -> void:
	call(OS.get_cmdline_user_args()[0])


func _agent(parent: Node = self) -> Counter:
	var agent := Counter.new()
	agent.decision_period = 2
	agent.time_limit = 6.5 / 60
	parent.add_child(agent)
	return agent


func counter() -> void:
	_agent()


func crowd() -> void:
	for index in 8:
		_agent()


## Two teams of two. At tick 3 the first team is paid, at 5 one of it dies, and at 7 one who decides on demand comes.
func teams() -> void:
	var agents: Array[Counter] = []
	for team in 2:
		var side := Node.new()
		add_child(side)
		for member in 2:
			agents.append(_agent(side))
			agents[-1].team = team
			agents[-1].group = side
			agents[-1].time_limit = 0.0
	while true:
		await get_tree().physics_frame
		var tick := GambolLink.shared()._ticks + 1
		if tick == 3:
			agents[0].add_group_reward(5.0)
		elif tick == 5:
			agents[1].queue_free()
		elif tick == 7:
			agents.append(_agent())
			agents[-1].behavior = "Late"
			agents[-1].decision_period = 0
		elif tick == 9:
			agents[-1].request_decision()


## In 2D and in 3D, a wall of the group "wall" a quarter of the way along the ray on the right.
func rays() -> void:
	var flat := GambolRaySensor2D.new()
	var deep := GambolRaySensor3D.new()
	for sensor: Node in [flat, deep]:
		sensor.rays_per_side = 1
		sensor.length = 8.0
		sensor.groups = ["door", "wall"]
		add_child(sensor)
	_wall(StaticBody2D.new(), CollisionShape2D.new(), CircleShape2D.new(), Vector2(0, 3))
	_wall(StaticBody3D.new(), CollisionShape3D.new(), SphereShape3D.new(), Vector3(3, 0, 0))
	_agent().sensors = {"flat": flat.observe, "deep": deep.observe}


func _wall(body: Node, collider: Node, shape: Resource, place: Variant) -> void:
	shape.radius = 1.0
	collider.shape = shape
	body.position = place
	body.add_to_group("wall")
	body.add_child(collider)
	add_child(body)


func picture() -> void:
	var image := Image.create_empty(3, 2, false, Image.FORMAT_RGBA8)
	image.set_pixel(2, 0, Color8(10, 20, 30))
	_agent().sensors = {"eye": func() -> Image: return image}


## In 2D, red fills the top right quarter. In 3D, green fills the left half.
func cameras() -> void:
	var red := ColorRect.new()
	red.color = Color.RED
	red.position = Vector2(100, -400)
	red.size = Vector2(500, 500)
	add_child(red)
	var green := MeshInstance3D.new()
	green.mesh = QuadMesh.new()
	green.material_override = StandardMaterial3D.new()
	green.material_override.albedo_color = Color.GREEN
	green.material_override.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	green.position = Vector3(4.5, 0, -0.2)
	add_child(green)
	var agent := _agent()
	var mounts := {"flat": Node2D.new(), "deep": Node3D.new()}
	mounts["flat"].position = Vector2(100, 100)
	mounts["deep"].position.x = 5.0
	for key: String in mounts:
		var camera := GambolCameraSensor.new()
		camera.size = Vector2i(8, 8)
		add_child(mounts[key])
		mounts[key].add_child(camera)
		agent.sensors[key] = camera.observe


func typo() -> void:
	var agent := _agent()
	agent.episode_ended.connect(func(_earned: float, _outcome: int) -> void: print(agent.sensors["missing"]))


## It asks for one decision, and for another whenever an episode ends.
func chained() -> void:
	var agent := _agent()
	agent.decision_period = 0
	agent.sensors = {"delta": func() -> Array: return [get_physics_process_delta_time()]}
	agent.episode_ended.connect(agent.request_decision.unbind(2))
	agent.request_decision()
	Engine.time_scale = 0.5


func vector() -> void:
	_agent().sensors = {"place": func() -> Array: return [Vector2.ONE]}


func growing() -> void:
	var agent := _agent()
	agent.sensors = {"list": func() -> Array: return range(agent.ticks)}
