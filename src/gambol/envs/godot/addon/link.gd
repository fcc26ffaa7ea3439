class_name GambolLink
extends Node
## Moves every agent through its episodes, after all else in each physics tick. The first agent makes it.

const Trainer := preload("trainer.gd")
const _IDS := 1 << 24  # They travel as 32-bit floats.

static var _shared: GambolLink

## A person is playing or watching, so one copy of the level will do.
var is_watched: bool:
	get:
		return _trainer == null or _trainer.real_time

var _trainer: Trainer
var _agents: Array[GambolAgent] = []
var _unanswered := []
var _ticks := 0
var _next_id := 0


static func shared() -> GambolLink:
	if not is_instance_valid(_shared):
		_shared = GambolLink.new()
		(Engine.get_main_loop() as SceneTree).root.add_child.call_deferred(_shared)
	return _shared


func _init() -> void:
	name = "GambolLink"
	process_physics_priority = 1 << 20
	process_priority = 1 << 20
	process_mode = Node.PROCESS_MODE_ALWAYS
	var trainer := Trainer.new()
	if trainer.join():
		_trainer = trainer


func admit(agent: GambolAgent) -> void:
	_next_id = (_next_id + 1) % _IDS
	agent._id = _next_id
	agent._is_over = true
	agent._decisions = 0
	_agents.append(agent)
	if not _trainer:
		agent._load_brain()
	_begin_early.call_deferred(agent)


## Before the game's own code has had a tick in which to end an episode that never began.
func _begin_early(agent: Variant) -> void:
	if is_instance_valid(agent) and agent.is_inside_tree() and agent._is_over and not agent._decisions:
		agent._restart()
		agent._is_settling = true


## To leave the tree is to die. Its sensors have gone already, so its last observation is that of its last decision.
func release(agent: GambolAgent) -> void:
	_agents.erase(agent)
	if agent._decisions:
		_finish(agent, agent._last_obs)


func mates_of(agent: GambolAgent) -> Array[GambolAgent]:
	var mates: Array[GambolAgent] = []
	for other in _agents:
		if other == agent or (agent.group and other.group == agent.group):
			mates.append(other)
	return mates


func draw_parameter(parameter: String, default: float) -> float:
	return _trainer.draw_parameter(parameter, default) if _trainer else default


func record_statistic(statistic: String, value: float, aggregation: String) -> void:
	if aggregation not in ["mean", "latest", "sum", "histogram"]:
		fail("record_statistic() takes mean, latest, sum or histogram, and not \"%s\"." % aggregation)
	elif _trainer and is_finite(value):
		_trainer.statistics.append([statistic, value, aggregation])


## A mistake in the game's set-up. It stops a trainer, with this message.
func fail(message: String) -> void:
	push_error(message)
	if _trainer:
		_trainer.fail(message)


func _process(_delta: float) -> void:
	if _trainer:
		_trainer.keep_speed()


func _physics_process(delta: float) -> void:
	_ticks += 1
	var over: Array[GambolAgent] = []
	var due: Array[GambolAgent] = []
	for agent in _agents:
		if not agent.can_process():
			continue
		agent._seconds += delta
		if agent.time_limit > 0.0 and agent._seconds >= agent.time_limit:
			agent.cut_episode_short()
		if agent._is_over:
			over.append(agent)
		elif agent._is_settling:
			agent._is_settling = false
		elif agent._wants_decision or _is_on_schedule(agent):
			due.append(agent)
	if not over.is_empty():
		_start_again(over)
	if not due.is_empty():
		_decide(due.filter(_can_decide) if not over.is_empty() else due)


func _is_on_schedule(agent: GambolAgent) -> bool:
	if agent.decision_period == 0:
		return false
	var chosen: int = _trainer.period if _trainer else agent.brain.DECISION_PERIOD if agent.brain else 0
	return _ticks % (chosen if chosen else agent.decision_period) == 0


func _can_decide(agent: Variant) -> bool:
	return is_instance_valid(agent) and agent.is_inside_tree() and not agent._is_over


## All look before any is reset, since they may share a level. They decide on a later tick, once physics has caught up.
func _start_again(agents: Array[GambolAgent]) -> void:
	for agent in agents:
		if is_instance_valid(agent) and agent._decisions:
			_finish(agent, agent.get_obs() if _trainer else {})
	for agent in agents:
		if is_instance_valid(agent) and not agent._is_leaving():
			agent._restart()
	# A game that asks for each decision once it has had the last would wait for ever for those that a reset took.
	if _unanswered and not _agents.any(func(agent: GambolAgent) -> bool: return agent._wants_decision):
		for agent: Variant in _unanswered:
			if is_instance_valid(agent) and agent.decision_period == 0:
				agent.request_decision()
	_unanswered = []


func _finish(agent: GambolAgent, obs: Dictionary) -> void:
	var rewards := agent._take_rewards()
	if _trainer:
		_trainer.add_row(agent, obs, rewards, true)
	agent._decisions = 0
	agent.episode_ended.emit(agent._earned, agent._outcome)


func _decide(agents: Array) -> void:
	for agent: GambolAgent in agents:
		agent._wants_decision = false
		if not _trainer:
			agent._decide_alone()
			continue
		agent._last_obs = agent.get_obs()
		_trainer.add_row(agent, agent._last_obs, agent._take_rewards(), false)
		agent._decisions += 1
	if _trainer and not agents.is_empty() and _trainer.exchange() == Trainer.Order.RESET:
		_ticks = 0
		_unanswered = agents
		for agent in _agents:
			agent._is_over = true
			agent._decisions = 0
			agent._wants_decision = false
