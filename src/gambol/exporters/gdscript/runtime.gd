## False samples the actions, as in training.
var deterministic := true

var _vectors: Array = []
var _matrices: Array = []
var _carried: Array = []
var _allowed: Array = []
var _has_complained := false


func _init() -> void:
	var script: Script = get_script()
	if not script.has_meta("weights"):  # All agents share one copy.
		script.set_meta("weights", [_VECTORS.map(_unpack), _MATRICES.map(_unpack).map(_as_blocks)])
	_vectors = script.get_meta("weights")[0]
	_matrices = script.get_meta("weights")[1]
	reset()


## Forget the episode: the memory, the stacked observations and the previous action.
func reset() -> void:
	_carried.clear()
	for size in _CARRIED:
		var zeros := PackedFloat32Array()
		zeros.resize(size)
		zeros.fill(0.0)
		_carried.append(zeros)


## From what get_obs() gives to what set_action() takes. It is empty, with an error, if `obs` does not fit.
## An "action_mask" has true for each allowed choice: in one array, or in one for each action by its name.
func act(obs: Dictionary) -> Dictionary:
	var seen := []
	for sensor in SENSORS:
		var values := _read(obs.get(sensor["key"], []), sensor)
		if values.size() != sensor["size"]:
			if not _has_complained:
				var cure := "Train a new one from it, with `gambol train --initialize-from`."
				push_error("This brain was trained on other observations. It needs %s, and got %d values. %s" % [sensor, values.size(), cure])
			_has_complained = true
			return {}
		seen.append(values)
	_allowed = _read_mask(obs)
	var choices := 0
	for size in _BRANCHES:
		choices += size
	if choices and not _allowed.is_empty() and _allowed.size() != choices:
		push_error("The action mask has %d entries, and this brain has %d choices." % [_allowed.size(), choices])
		return {}
	var result := _forward(seen)
	return _by_name(result[0], result[1])


func _read(value: Variant, sensor: Dictionary) -> PackedFloat32Array:
	var values := _flat(value)
	if not sensor.has("choices"):
		return PackedFloat32Array(values)
	if values.size() != sensor["choices"].size():
		return PackedFloat32Array()
	for i in values.size():
		values[i] = int(values[i]) - sensor["starts"][i]
	return _one_hot(values, sensor["choices"])


func _flat(value: Variant) -> Array:
	if typeof(value) < TYPE_ARRAY:
		return [value]
	var values := []
	if value.is_empty() or typeof(value[0]) < TYPE_ARRAY:
		values.append_array(Array(value))
	else:
		for part in value:
			values.append_array(_flat(part))
	return values


func _read_mask(obs: Dictionary) -> Array:
	var allowed := []
	for key in _MASKS:
		var mask: Variant = obs.get(key, [])
		if typeof(mask) != TYPE_DICTIONARY:
			allowed.append_array(_flat(mask))
			continue
		for action in ACTIONS:
			if mask.has(action["key"]):
				allowed.append_array(_flat(mask[action["key"]]))
				continue
			for size in action.get("choices", []):
				allowed.append_array(range(1, size + 1))  # All true.
	return allowed


func _choose(logits: PackedFloat32Array) -> Array:
	var chosen := []
	var start := 0
	for size in _BRANCHES:
		var best := 0
		var highest := -INF
		for choice in size:
			var score: float = logits[start + choice]
			if _SAMPLES and not deterministic:
				score -= log(-log(randf_range(1e-7, 1.0 - 1e-7)))  # With Gumbel noise, the highest is a fair draw.
			if score > highest and (_allowed.is_empty() or _allowed[start + choice]):
				best = choice
				highest = score
		chosen.append(best)
		start += size
	return chosen


func _by_name(continuous: PackedFloat32Array, chosen: Array) -> Dictionary:
	var named := {}
	var slot := 0
	var branch := 0
	for action in ACTIONS:
		var values := []
		for start in action.get("starts", []):
			values.append(chosen[branch] + start)
			branch += 1
		for i in action.get("size", 0):
			values.append(floorf(continuous[slot] + 0.5) if action["is_whole"] else continuous[slot])
			slot += 1
		named[action["key"]] = values[0] if action.get("is_single", false) else values
	return named


func _unpack(text: String) -> PackedFloat32Array:
	return Marshalls.base64_to_raw(text).to_float32_array() if text else PackedFloat32Array()


func _as_vectors(x: PackedFloat32Array) -> Array[Vector4]:
	var padded := x + PackedFloat32Array([0.0, 0.0, 0.0])
	var vectors: Array[Vector4] = []
	for i in range(0, x.size(), 4):
		vectors.append(Vector4(padded[i], padded[i + 1], padded[i + 2], padded[i + 3]))
	return vectors


func _as_blocks(x: PackedFloat32Array) -> Array[Projection]:
	var columns := _as_vectors(x)
	var blocks: Array[Projection] = []
	for i in range(0, columns.size(), 4):
		blocks.append(Projection(columns[i], columns[i + 1], columns[i + 2], columns[i + 3]))
	return blocks


func _linear(x: PackedFloat32Array, blocks: Array[Projection], bias: PackedFloat32Array) -> PackedFloat32Array:
	var inputs := _as_vectors(x)
	var y := PackedFloat32Array()
	var block := 0
	for total in _as_vectors(bias):
		for input in inputs:
			total += blocks[block] * input
			block += 1
		y.append(total.x)
		y.append(total.y)
		y.append(total.z)
		y.append(total.w)
	y.resize(bias.size())
	return y


func _generated_linear(x: PackedFloat32Array, matrix: PackedFloat32Array, bias: PackedFloat32Array) -> PackedFloat32Array:
	var y := bias.duplicate()
	for i in x.size():
		for j in y.size():
			y[j] += x[i] * matrix[i * y.size() + j]
	return y


## The next memory, which is the output and then the cell. The gates' sums are for input, forget, cell and output.
func _lstm(sums: PackedFloat32Array, memory: PackedFloat32Array) -> PackedFloat32Array:
	var n := memory.size() >> 1
	var next := memory.duplicate()
	for i in n:
		var kept := (0.5 + 0.5 * tanh(0.5 * sums[n + i])) * memory[n + i]
		next[n + i] = kept + (0.5 + 0.5 * tanh(0.5 * sums[i])) * tanh(sums[2 * n + i])
		next[i] = (0.5 + 0.5 * tanh(0.5 * sums[3 * n + i])) * tanh(next[n + i])
	return next


func _layer_norm(x: PackedFloat32Array, epsilon: float) -> PackedFloat32Array:
	var mean := 0.0
	for value in x:
		mean += value / x.size()
	var variance := 0.0
	for value in x:
		variance += (value - mean) * (value - mean) / x.size()
	var y := x.duplicate()
	for i in y.size():
		y[i] = (y[i] - mean) / sqrt(variance + epsilon)
	return y


func _standardized(x: PackedFloat32Array, mean: PackedFloat32Array, spread: PackedFloat32Array, limit: float) -> PackedFloat32Array:
	var y := x.duplicate()
	for i in y.size():
		y[i] = clampf((y[i] - mean[i]) / spread[i], -limit, limit)
	return y


func _rescaled(x: PackedFloat32Array, scale: PackedFloat32Array, offset: PackedFloat32Array) -> PackedFloat32Array:
	var y := x.duplicate()
	for i in y.size():
		y[i] = y[i] * scale[i] + offset[i]
	return y


func _clamped(x: PackedFloat32Array, low: PackedFloat32Array, high: PackedFloat32Array) -> PackedFloat32Array:
	var y := x.duplicate()
	for i in y.size():
		y[i] = clampf(y[i], low[i], high[i])
	return y


func _sum(a: PackedFloat32Array, b: PackedFloat32Array) -> PackedFloat32Array:
	var y := a.duplicate()
	for i in y.size():
		y[i] += b[i]
	return y


func _with_noise(mean: PackedFloat32Array, spread: PackedFloat32Array) -> PackedFloat32Array:
	if deterministic:
		return mean
	var y := mean.duplicate()
	for i in y.size():
		y[i] = randfn(y[i], spread[i])
	return y


func _one_hot(chosen: Array, sizes: Array) -> PackedFloat32Array:
	var y := PackedFloat32Array()
	for branch in sizes.size():
		for choice in sizes[branch]:
			y.append(1.0 if choice == chosen[branch] else 0.0)
	return y
