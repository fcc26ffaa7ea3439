"""SB3's `policy` and `policy_kwargs`, as network and optimiser settings."""

from gambol.config.nodes import Node
from gambol.config.zoo.entry import FAMILIES, Entry
from gambol.config.zoo.literals import parse_section

ACTIVATIONS = {"Tanh": "tanh", "ReLU": "relu", "SiLU": "swish", "ELU": "elu", "GELU": "gelu"}
OPTIMIZERS = {"Adam": "adam", "AdamW": "adamw", "RMSprop": "rmsprop", "RMSpropTFLike": "rmsprop"}


def translate_policy(algo: str, entry: Entry) -> None:
    family, options = FAMILIES[algo], entry.part(parse_section(entry.take("policy_kwargs")))
    kinds = ["MlpPolicy", "LinearPolicy"] if family == "ars" else ["MlpPolicy", "CnnPolicy", "MultiInputPolicy"]
    recurrent = [kind.replace("Policy", "LstmPolicy") for kind in kinds if algo == "ppo"]
    kind = entry.take("policy", "MlpPolicy").choice(*kinds, *recurrent)
    if family == "ars":
        _search_policy(entry, options, linear=kind == "LinearPolicy")
    else:
        _extractor(algo, kind, entry, options)
        _optimizer(options)
    if family == "on_policy":
        entry.set("network.init", "orthogonal" if options.take("ortho_init", True).flag() else "uniform")
        _squash(options, default=False)
    if family == "actor_critic":
        options.copy(n_critics="network.critics")
    if family in ("actor_critic", "dqn"):
        options.copy(n_quantiles="network.quantiles")
    if family in ("on_policy", "actor_critic"):
        _noise(entry, options, on_policy=family == "on_policy")
    _widths(options.take("net_arch"), entry)
    if "activation_fn" in options:
        node = options.take("activation_fn")
        entry.out.put("network.activation", node.like(ACTIVATIONS[node.choice(*ACTIVATIONS)]))


def _extractor(algo: str, kind: str, entry: Entry, options: Entry) -> None:
    if kind.startswith("Mlp"):
        entry.set("network.image_encoder", "flatten")
        entry.set("env.pictures", "uint8")  # So that boards stay vectors, which `normalize` reaches.
    else:
        arguments = options.part(options.take("features_extractor_kwargs"))
        width = arguments.take("features_dim", 512) if kind.startswith("Cnn") else arguments.take("cnn_output_dim", 256)
        entry.out.put("network.image_features", width)
    if kind.startswith("Cnn"):
        entry.set("network.image_encoder", "nature_cnn")
        if "net_arch" not in options:
            entry.set("network.hidden", [256, 256] if FAMILIES[algo] == "actor_critic" else [])
            entry.set("network.shared_critic", FAMILIES[algo] == "on_policy")
    if "Lstm" in kind:
        width = options.take("lstm_hidden_size", 256)
        entry.out.put("network.memory.size", width.like(2 * width.whole(1)))
        if "enable_critic_lstm" in options and not (node := options.take("enable_critic_lstm")).flag():
            entry.out.warn(node, "has no effect: a critic that is not shared has an LSTM of its own.")


def _widths(widths: Node, entry: Entry) -> None:
    if isinstance(widths.value, list) and len(widths.value) == 1 and isinstance(widths.value[0].value, dict):
        widths = widths.value[0]  # How SB3 wrote it before 1.8.
    if isinstance(widths.value, dict):
        entry.part(widths).copy(pi="network.hidden", vf="network.critic_hidden", qf="network.critic_hidden")
    elif widths.value is not None:
        entry.out.put("network.hidden", widths)
        entry.set("network.critic_hidden", None)


def _squash(options: Entry, *, default: bool) -> None:
    squash = options.take("squash_output", default).flag()
    options.set("network.squash", squash)
    options.set("network.action_range", 1.0 if squash else None)


def _search_policy(entry: Entry, options: Entry, *, linear: bool) -> None:
    entry.set("network.hidden", [] if linear else [64, 64])
    _squash(options, default=not linear)
    if (zero := entry.take("zero_policy", linear)).flag() != linear:
        entry.out.warn(
            zero,
            "has no effect: a linear policy starts at zero, and any other at random, since it would be blind at zero.",
        )


def _noise(entry: Entry, options: Entry, *, on_policy: bool) -> None:
    if entry.take("use_sde", False).flag():
        entry.set("network.sigma", "gsde")
        options.copy(log_std_init="network.log_std_init", use_expln="network.gsde_expln", full_std="network.gsde_full")
        if "clip_mean" in options:
            limit = options.take("clip_mean")
            entry.out.put("network.mean_limit", limit.like(limit.value or None))
        if (every := entry.take("sde_sample_freq", -1)).whole() > 0:
            entry.out.put("learner.gsde_redraw_every", every)
        if not on_policy and entry.take("use_sde_at_warmup", False).flag():
            entry.set("learner.warmup_actions", "policy")
        return
    if on_policy:
        options.copy(log_std_init="network.log_std_init")
    unused = {entry: ("sde_sample_freq", "use_sde_at_warmup"), options: ("use_expln", "clip_mean", "full_std")}
    for section, keys in unused.items():
        for key in (*keys, *["log_std_init"] * (section is options and not on_policy)):
            if key in section:
                entry.out.warn(section.take(key), "has no effect without use_sde, as in SB3.")


def _as_tensorflow_has_it(options: Entry, arguments: Entry) -> None:
    """Its epsilon is under the square root."""
    epsilon = arguments.take("eps", 1e-10)
    if not isinstance(epsilon.value, int | float) or not 0 < epsilon.value < 1e300:
        raise epsilon.fail("must be a number above 0")
    options.out.put("learner.optimizer.epsilon", epsilon.like(epsilon.value**0.5))
    arguments.copy(weight_decay="learner.optimizer.weight_decay")
    options.out.warn(options.take("optimizer_class"), "becomes RMSprop with the root of its eps, which is close to it.")


def _optimizer(options: Entry) -> None:
    if "optimizer_class" in options:
        node = options.take("optimizer_class")
        name = OPTIMIZERS[node.choice(*OPTIMIZERS)]
        options.out.put("learner.optimizer.name", node.like(name))
        options.set("learner.optimizer.betas", [0.9, 0.99 if name == "rmsprop" else 0.999])
    arguments = options.part(options.take("optimizer_kwargs"))
    if options.section.get("optimizer_class").value == "RMSpropTFLike":
        _as_tensorflow_has_it(options, arguments)
        return
    arguments.copy(
        eps="learner.optimizer.epsilon", betas="learner.optimizer.betas", weight_decay="learner.optimizer.weight_decay"
    )
