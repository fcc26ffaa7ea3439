extends Node2D
## One sector to play or watch, or many to train in. With `-- --episodes=N`, it prints its score and quits.

const SECTOR := preload("res://sector.tscn")
const TRAINING_SECTORS := 32

var _wins := 0
var _games := 0
var _episodes := 0


func _ready() -> void:
	for argument in OS.get_cmdline_user_args():
		if argument.begins_with("--episodes="):
			_episodes = argument.trim_prefix("--episodes=").to_int()
	for index in 1 if GambolLink.shared().is_watched else TRAINING_SECTORS:
		var sector := SECTOR.instantiate()
		sector.position.y = 2000 * index  # Beyond the reach of each other's rays.
		add_child(sector)
		sector.pilot.episode_ended.connect(_count)
	_show_score()


func _count(_earned: float, outcome: GambolAgent.Outcome) -> void:
	_games += 1
	_wins += int(outcome == GambolAgent.Outcome.SUCCESS)
	_show_score()
	if _games == _episodes:
		print("Won %d of %d." % [_wins, _games])
		get_tree().quit()


func _show_score() -> void:
	var is_a_person: bool = GambolLink.shared().is_watched and not get_child(1).pilot.brain
	var hint := "Arrows fly, and Space boosts." if is_a_person else ""
	$Score.text = "Sectors cleared: %d of %d    %s" % [_wins, _games, hint]
