extends RefCounted
## The connection to `gambol train`. Gambol's docs/godot.md gives the layout of its messages.

enum Order { ACT, RESET, QUIT }

const Behavior := preload("behavior.gd")
const _PROTOCOL := 1
const _EDITOR_PORT := 11008
const _PATIENCE := 200  # Milliseconds. Windows takes two seconds to say that nobody is listening.

var real_time := false
## Replaces each agent's decision period, unless it is 0.
var period := 0
var statistics := []

var _peer := StreamPeerTCP.new()
var _behaviors := {}
var _undeclared := []
var _parameters := {}
var _parameters_read := {}  # Whether the trainer has been told of each.
var _speed_up := 1.0
var _time_scale := 1.0
var _groups := 0
var _is_open := false


## A shipped game looks for a trainer only if it was started with --gambol-port=N.
func join() -> bool:
	var port := 0
	for argument in OS.get_cmdline_args():
		if argument.begins_with("--gambol-port="):
			port = argument.trim_prefix("--gambol-port=").to_int()
	if not port and not OS.has_feature("editor"):
		return false
	_peer.connect_to_host("127.0.0.1", port if port else _EDITOR_PORT)
	var deadline := Time.get_ticks_msec() + _PATIENCE * (10 if port else 1)
	while _peer.poll() == OK and _peer.get_status() == StreamPeerTCP.STATUS_CONNECTING and Time.get_ticks_msec() < deadline:
		OS.delay_msec(1)
	_is_open = _peer.get_status() == StreamPeerTCP.STATUS_CONNECTED
	return _is_open and _greet()


func _greet() -> bool:
	_peer.set_no_delay(true)
	var handshake: Variant = JSON.parse_string(_receive().get_string_from_utf8())
	if not (handshake is Dictionary and handshake.has("gambol")):
		_peer.disconnect_from_host()
		return false
	_receive()  # The request for what follows.
	_send(JSON.stringify({"type": "gambol", "protocol": _PROTOCOL}).to_utf8_buffer())
	var settings: Dictionary = handshake["gambol"]
	real_time = settings["real_time"]
	period = int(settings["period"])
	_set_speed(settings["speed_up"])
	_obey()  # The first parameters and seed.
	return true


## More ticks in a second, each with the usual delta.
func _set_speed(speed_up: float) -> void:
	var usual := Engine.physics_ticks_per_second
	Engine.physics_ticks_per_second = maxi(roundi(usual * speed_up), 1)
	Engine.max_physics_steps_per_frame *= ceili(speed_up)
	_speed_up = float(Engine.physics_ticks_per_second) / usual
	_time_scale = NAN
	keep_speed()


## A time scale that the game has set, as for slow motion, is meant to go on top of the speed-up.
func keep_speed() -> void:
	if Engine.time_scale != _time_scale:
		Engine.time_scale *= _speed_up
		_time_scale = Engine.time_scale


func add_row(agent: GambolAgent, obs: Dictionary, rewards: Vector2, has_ended: bool) -> void:
	if not _behaviors.has(agent.behavior):
		_behaviors[agent.behavior] = Behavior.new(agent, obs)
		_undeclared.append(_behaviors[agent.behavior].declaration)
	var behavior: Behavior = _behaviors[agent.behavior]
	behavior.add_row(agent, obs, rewards, _group_of(agent), has_ended)
	if behavior.mistake:
		GambolLink.shared().fail("Behavior \"%s\": %s" % [agent.behavior, behavior.mistake])


func _group_of(agent: GambolAgent) -> int:
	if not is_instance_valid(agent.group):
		return 0
	if not agent.group.has_meta("gambol_group"):
		_groups += 1
		agent.group.set_meta("gambol_group", [agent.group.get_instance_id(), _groups])
	var mark: Array = agent.group.get_meta("gambol_group")
	if mark[0] != agent.group.get_instance_id():  # It was duplicated with its mark.
		agent.group.remove_meta("gambol_group")
		return _group_of(agent)
	return mark[1]


## Send the rows so far, and wait to be told what to do.
func exchange() -> Order:
	var notes := {}
	if not _undeclared.is_empty():
		notes["behaviors"] = _undeclared
	if not statistics.is_empty():
		notes["statistics"] = statistics
	if _parameters_read.values().has(false):
		notes["parameters_read"] = _parameters_read.keys()
		for parameter: String in _parameters_read:
			_parameters_read[parameter] = true
	var message := _with_notes(notes)
	_undeclared = []
	statistics = []
	var index := 0
	for behavior: Behavior in _behaviors.values():
		behavior.write_rows(message, index)
		index += 1
	_send(message.data_array)
	return _obey()


func fail(mistake: String) -> void:
	_send(_with_notes({"error": mistake}).data_array)
	_quit()


func _obey() -> Order:
	var message := _receive()
	if message.is_empty():
		return _quit()
	var size := message.decode_u32(0)
	var orders: Dictionary = JSON.parse_string(message.slice(4, 4 + size).get_string_from_utf8()) if size else {}
	_parameters = orders.get("parameters", _parameters)
	if orders.has("close"):
		return _quit()
	if orders.has("ask_person"):
		_send_persons_actions()
		return _obey()
	var actions := message.slice(4 + size).to_float32_array()
	var start := 0
	for behavior: Behavior in _behaviors.values():
		start = behavior.hand_out(actions, start)
	if not orders.has("reset"):
		return Order.ACT
	seed(int(orders["reset"]))
	return Order.RESET


func _send_persons_actions() -> void:
	var message := _with_notes({})
	for behavior: Behavior in _behaviors.values():
		message.put_data(behavior.persons_actions().to_byte_array())
		if behavior.mistake:
			GambolLink.shared().fail(behavior.mistake)
	_send(message.data_array)


func draw_parameter(parameter: String, default: float) -> float:
	if not _parameters.has(parameter):
		return default
	_parameters_read[parameter] = _parameters_read.get(parameter, false)
	var numbers: Array = _parameters[parameter][1]
	match _parameters[parameter][0]:
		"constant":
			return numbers[0]
		"gaussian":
			return randfn(numbers[0], numbers[1])
	# Intervals, each chosen in proportion to its width.
	var total := 0.0
	for i in range(0, numbers.size(), 2):
		total += numbers[i + 1] - numbers[i]
	var along := randf() * total
	for i in range(0, numbers.size(), 2):
		if along <= numbers[i + 1] - numbers[i]:
			return numbers[i] + along
		along -= numbers[i + 1] - numbers[i]
	return numbers[-1]


func _with_notes(notes: Dictionary) -> StreamPeerBuffer:
	var message := StreamPeerBuffer.new()
	message.put_utf8_string("" if notes.is_empty() else JSON.stringify(notes, "", false))
	return message


func _send(message: PackedByteArray) -> void:
	if _is_open:
		_peer.put_data(PackedInt32Array([message.size()]).to_byte_array() + message)


## It is empty if the trainer has gone.
func _receive() -> PackedByteArray:
	if not _is_open:
		return PackedByteArray()
	var header := _peer.get_data(4)
	if header[0] != OK:
		return PackedByteArray()
	var body := _peer.get_data(header[1].decode_u32(0))
	return body[1] if body[0] == OK else PackedByteArray()


func _quit() -> Order:
	_is_open = false
	_peer.disconnect_from_host()
	(Engine.get_main_loop() as SceneTree).quit()
	return Order.QUIT
