class_name GambolAgent
extends Node
## Extend this, put it under whatever it controls, and write the methods in the first region.
##
## A trainer decides for it if one is listening. Otherwise its brain does or, if it has none, the person at the keyboard.

## Emitted before the next episode begins.
signal episode_ended(earned: float, outcome: Outcome)

enum Outcome { UNKNOWN, FAILURE, SUCCESS }

## Agents with the same behavior share one policy.
@export var behavior := "Agent"
## The script that `gambol export --format gdscript` wrote.
@export_file("*.gd") var brain_path := ""
## Physics ticks from one decision to the next. With 0, it decides only after request_decision().
@export_range(0, 60, 1, "or_greater") var decision_period := 5
## Seconds of game time after which an episode is cut short. 0 is no limit.
@export_range(0, 600, 0.1, "or_greater", "suffix:s") var time_limit := 30.0
## Opponents in self-play have different teams.
@export_range(0, 100, 1, "or_greater") var team := 0
## Agents that name the same node here work together, and share group rewards.
@export var group: Node

## The loaded brain, if it has one. Set `brain.deterministic` to false to have it sample.
var brain: RefCounted

# The link reads and writes what follows.
var _id := 0
var _is_over := true
var _is_cut_short := false
var _is_settling := false  # Physics has yet to catch up with begin_episode().
var _outcome := Outcome.UNKNOWN
var _decisions := 0
var _seconds := 0.0
var _wants_decision := false
var _reward := 0.0
var _group_reward := 0.0
var _earned := 0.0
var _last_obs := {}
var _last_action := {}


#region To write
## What it sees: for each name, an array of numbers whose size never changes, or an Image.
func get_obs() -> Dictionary:
	return {}


## For each name, such as {"size": 2, "action_type": "continuous"} or {"size": 3, "action_type": "discrete"}.
func get_action_space() -> Dictionary:
	return {}


## For each name, an array of floats from -1 to 1, or a choice that counts from 0. It holds until the next decision.
func set_action(_action: Dictionary) -> void:
	pass


## Put the agent, and its part of the game, back to the start.
func begin_episode() -> void:
	pass


## Optional. For any discrete action's name, an array with true for each choice that is allowed now.
func get_action_mask() -> Dictionary:
	return {}


## Optional. What set_action() should get from the keyboard, or from a script of yours.
func get_human_action() -> Dictionary:
	return {}
#endregion


#region To call
func add_reward(amount: float) -> void:
	_reward += amount


## Pay every agent in its group.
func add_group_reward(amount: float) -> void:
	for mate in GambolLink.shared().mates_of(self):
		mate._group_reward += amount


## It has won, lost or died. The next episode begins at the end of this physics tick.
func end_episode(outcome := Outcome.UNKNOWN) -> void:
	if not _is_over:
		_is_over = true
		_outcome = outcome
		_wants_decision = false


func end_group_episode(outcome := Outcome.UNKNOWN) -> void:
	for mate in GambolLink.shared().mates_of(self):
		mate.end_episode(outcome)


## End the episode though the agent could have gone on earning, as a time limit does.
func cut_episode_short(outcome := Outcome.UNKNOWN) -> void:
	if not _is_over:
		_is_over = true
		_is_cut_short = true
		_outcome = outcome


## It decides at the end of this physics tick or, if its episode has just ended, of the next one's first.
func request_decision() -> void:
	_wants_decision = true


## A value from the config's `parameters`, drawn afresh on each call.
func get_parameter(parameter: String, default: float) -> float:
	return GambolLink.shared().draw_parameter(parameter, default)


## For the summaries. The aggregation is "mean", "latest", "sum" or "histogram".
func record_statistic(statistic: String, value: float, aggregation := "mean") -> void:
	GambolLink.shared().record_statistic(statistic, value, aggregation)
#endregion


# Unlike _ready(), this is called for every class in the chain, so a subclass cannot hide it.
func _notification(what: int) -> void:
	if what == NOTIFICATION_ENTER_TREE:
		GambolLink.shared().admit(self)
	elif what == NOTIFICATION_EXIT_TREE:
		GambolLink.shared().release(self)


func _restart() -> void:
	_is_over = false
	_is_cut_short = false
	_outcome = Outcome.UNKNOWN
	_decisions = 0
	_seconds = 0.0
	_earned = 0.0
	if brain:
		brain.reset()
	begin_episode()


## Those earned since the last call: its own, and its group's. None counts before the first decision.
func _take_rewards() -> Vector2:
	var rewards := Vector2(_reward, _group_reward) if _decisions else Vector2.ZERO
	_reward = 0.0
	_group_reward = 0.0
	_earned += rewards.x + rewards.y
	return rewards


func _is_leaving() -> bool:
	var node: Node = self
	while node and not node.is_queued_for_deletion():
		node = node.get_parent()
	return node != null or not is_inside_tree()


func _load_brain() -> void:
	if brain or brain_path.is_empty():
		return
	if ResourceLoader.exists(brain_path):
		brain = load(brain_path).new()
	else:
		push_warning("There is no brain at %s, so %s goes by get_human_action()." % [brain_path, name])


func _decide_alone() -> void:
	_take_rewards()
	if not brain:
		_last_action = get_human_action()
	elif _decisions % brain.ACTION_REPEAT == 0:
		var obs := get_obs()
		var mask := get_action_mask()
		if not mask.is_empty():
			obs = obs.duplicate()
			obs["action_mask"] = mask
		_last_action = brain.act(obs)
	_decisions += 1
	if not _last_action.is_empty():
		set_action(_last_action)
