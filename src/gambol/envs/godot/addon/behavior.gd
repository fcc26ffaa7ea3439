extends RefCounted
## One behavior's rows for the next message, and the agents that wait for the answer.


class Rows:
	var count := 0
	var floats := PackedFloat32Array()
	var pixels := PackedByteArray()


const _NOT_NUMBERS := "get_obs() must give \"%s\" as an Image or a flat array of numbers. Give a vector's x and y."
const _CHECK_EVERY := 61  # Rows. Godot would take anything else in an array for 0, and checking each is slow.

var declaration := {}
## What is wrong with an agent, if anything is.
var mistake := ""

var _sizes := {}  # For each observation: an int, or an image's Vector2i.
var _continuous := {}  # The size of each such action.
var _discrete := {}
var _ended := Rows.new()
var _deciding := Rows.new()
var _waiting := []
var _rows := 0


func _init(agent: GambolAgent, obs: Dictionary) -> void:
	var sensors := {}
	for key: Variant in obs:
		var value: Variant = obs[key]
		if value is Image:
			_sizes[key] = value.get_size()
			sensors[key] = {"size": [value.get_height(), value.get_width(), _channels(value)], "space": "image"}
		elif typeof(value) >= TYPE_ARRAY and Array(value).all(_is_number):
			_sizes[key] = value.size()
			sensors[key] = {"size": [value.size()], "space": "box"}
		else:
			mistake = _NOT_NUMBERS % key
	var actions := agent.get_action_space()
	for key: Variant in actions:
		var action: Variant = actions[key]
		if action is Dictionary and _is_number(action.get("size")) and action.get("action_type") in ["continuous", "discrete"]:
			(_discrete if action["action_type"] == "discrete" else _continuous)[key] = int(action["size"])
		else:
			mistake = "get_action_space() must give \"%s\" a size, and an action_type of continuous or discrete." % key
	if obs.is_empty() or actions.is_empty():
		mistake = "its script needs a get_obs() and a get_action_space(), each with an entry. Look above for its errors."
	declaration = {"name": agent.behavior, "observation_space": sensors, "action_space": actions}


func _is_number(value: Variant) -> bool:
	return typeof(value) in [TYPE_FLOAT, TYPE_INT, TYPE_BOOL]


func _channels(image: Image) -> int:
	return 1 if image.get_format() == Image.FORMAT_L8 else 3


func add_row(agent: GambolAgent, obs: Dictionary, rewards: Vector2, group: int, has_ended: bool) -> void:
	if mistake:
		return
	_rows += 1
	var rows := _ended if has_ended else _deciding
	var row := PackedFloat32Array([agent._id, agent.team, group, rewards.y, rewards.x, agent._is_cut_short, agent._outcome - 1])
	for key: Variant in _sizes:
		var value: Variant = obs.get(key)
		var size: Variant = value.get_size() if value is Image else value.size() if typeof(value) >= TYPE_ARRAY else -1
		if not is_same(size, _sizes[key]) or obs.size() != _sizes.size():
			mistake = "get_obs() first gave the sizes %s, and now differs. They must be the same on every step, and for every agent of a behavior." % _sizes
			return
		if value is Image:
			rows.pixels.append_array(_pixels_of(value))
		elif _rows % _CHECK_EVERY == 0 and not Array(value).all(_is_number):
			mistake = _NOT_NUMBERS % key
		else:
			row.append_array(value if value is PackedFloat32Array else PackedFloat32Array(Array(value)))
	if not _discrete.is_empty():
		row.append_array(_flat_mask({} if has_ended else agent.get_action_mask()))
	rows.floats.append_array(row)
	rows.count += 1
	if not has_ended:
		_waiting.append(agent)


func _pixels_of(image: Image) -> PackedByteArray:
	var plain: Image = image.duplicate()
	plain.clear_mipmaps()
	plain.convert(Image.FORMAT_L8 if _channels(image) == 1 else Image.FORMAT_RGB8)
	return plain.get_data()


func _flat_mask(mask: Dictionary) -> PackedFloat32Array:
	var flat := PackedFloat32Array()
	for key: Variant in mask:
		if typeof(mask[key]) < TYPE_ARRAY or mask[key].size() != _discrete.get(key, -1):
			mistake = "get_action_mask() must give \"%s\" an entry for each choice. The discrete actions are %s." % [key, _discrete]
			return flat
	for key: Variant in _discrete:
		for choice: int in _discrete[key]:
			flat.append(1.0 if not mask.has(key) or mask[key][choice] else 0.0)
	return flat


func write_rows(message: StreamPeerBuffer, index: int) -> void:
	if not _ended.count and not _deciding.count:
		return
	message.put_data(PackedInt32Array([index, _ended.count, _deciding.count]).to_byte_array())
	for rows: Rows in [_ended, _deciding]:
		message.put_data(rows.floats.to_byte_array() + rows.pixels)
	_ended = Rows.new()
	_deciding = Rows.new()


## Give each waiting agent its actions, from `start` on, unless there are none. Returns where the next behavior's are.
func hand_out(actions: PackedFloat32Array, start: int) -> int:
	var agents := _waiting
	_waiting = []
	if actions.is_empty():
		return start
	for agent: Variant in agents:
		var action := {}
		for key: Variant in _continuous:
			action[key] = Array(actions.slice(start, start + _continuous[key]))
			start += _continuous[key]
		for key: Variant in _discrete:
			action[key] = int(actions[start])
			start += 1
		if is_instance_valid(agent):
			agent.set_action(action)
	return start


func persons_actions() -> PackedFloat32Array:
	var flat := PackedFloat32Array()
	for agent: GambolAgent in _waiting:
		var action := agent.get_human_action()
		for key: Variant in _continuous.keys() + _discrete.keys():
			var values: Variant = [action.get(key)] if _discrete.has(key) else action.get(key)
			if typeof(values) < TYPE_ARRAY or values.size() != _continuous.get(key, 1) or not Array(values).all(_is_number):
				mistake = "get_human_action() must give \"%s\" as set_action() takes it." % key
				return flat
			flat.append_array(PackedFloat32Array(Array(values)))
	return flat
