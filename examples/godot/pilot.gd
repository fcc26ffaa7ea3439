extends GambolAgent
## All that Gambol needs to know of the game.

@onready var _ship: Ship = get_parent()
@onready var _sector: Sector = _ship.get_parent()
@onready var _rays: GambolRaySensor2D = $"../Rays"


func _ready() -> void:
	_sector.approached.connect(func(pixels: float) -> void: add_reward(pixels / 1000.0))
	_sector.collected.connect(add_reward.bind(0.5))
	_sector.cleared.connect(end_episode.bind(Outcome.SUCCESS))
	_sector.crashed.connect(_on_crash)


func _physics_process(delta: float) -> void:
	add_reward(-0.1 * delta)  # Or waiting beside an asteroid would be as good as passing it.


func _on_crash() -> void:
	add_reward(-2.0)
	end_episode(Outcome.FAILURE)


func begin_episode() -> void:
	_sector.start(int(get_parameter("asteroids", 6)))


func get_obs() -> Dictionary:
	var crystal := (_sector.crystal - _ship.position).rotated(-_ship.rotation)
	var drift := _ship.velocity.rotated(-_ship.rotation) / Ship.SPEED
	var bearing := crystal.normalized()
	return {
		"ship": [bearing.x, bearing.y, crystal.length() / 500.0, drift.x, drift.y, _ship.charge],
		"rays": _rays.observe(),
	}


func get_action_space() -> Dictionary:
	return {
		"steer": {"size": 1, "action_type": "continuous"},
		"engine": {"size": 3, "action_type": "discrete"},
	}


func get_action_mask() -> Dictionary:
	return {"engine": [true, true, _ship.charge >= 1.0]}


func set_action(action: Dictionary) -> void:
	_ship.steer = action["steer"][0]
	_ship.set_engine(action["engine"])


func get_human_action() -> Dictionary:
	var engine := Ship.Drive.ON if Input.is_action_pressed("ui_up") else Ship.Drive.OFF
	if Input.is_action_pressed("ui_accept") and _ship.charge >= 1.0:
		engine = Ship.Drive.BOOST
	return {"steer": [Input.get_axis("ui_left", "ui_right")], "engine": engine}
