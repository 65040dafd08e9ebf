"""The words that the language defines, each with a line about it.

The checker's own tables say which words there are, so a new one is offered even before it is described.
"""

from collections.abc import Iterable
from typing import get_args

from thrindex.check import connections, model, targets
from thrindex.check.expressions import BUILT_IN, CONSTANTS, OF_A_STEP
from thrindex.check.layers import INPUTS
from thrindex.check.neurons import DIMENSIONS
from thrindex.check.patterns import PATTERNS
from thrindex.ir import audio, design, recipe
from thrindex.ir.target import Target
from thrindex.syntax.advice import FORMS


def _described(words: Iterable[str], **lines: str) -> dict[str, str]:
    return {word: lines.get(word, "") for word in words}


_ROUNDED = "to an int, or to a multiple of the second argument"
WORDS = {
    "keyword": _described(
        (word for forms in FORMS.values() for word in forms),
        use="Imports from the standard library, or from a file in this one's folder",
        fn="A function, inlined and checked at each call",
        neuron="A kind of cell, whose blocks run once a step in the order written",
        target="What a piece of hardware can do",
        model="The network",
        param="A value that `-D` can replace",
        let="A name for an expression",
        require="Stops the build unless a condition holds",
        input="What the model is given",
        layer="A population of neurons",
        output="The layer whose activity is the result",
        connect="Synapses from a layer to a port of another",
        decode="How the output becomes a prediction",
        train="The settings of `thrc train`",
        port="The weighted sum of this step's arrivals, as an impulse",
        held="A port whose sum is a level that lasts for the step, so that `dynamics` can read it",
        state="A value kept from step to step",
        dynamics="Differential equations, advanced by one step",
        update="Statements, run in order",
        spike="Sends a spike, and then runs its statements",
        emit="Sends a real, which makes the layer a source of a signal",
        refractory="How long after a spike there can be no other",
    ),
    "model": _described(
        model.SETTINGS,
        dt="The time step",
        T="The length of a run, in steps or as a time",
        precision="`f32` or `f64`, for states and weights",
        seed="Seeds what is drawn when the model is built",
    ),
    "precision": _described(get_args(design.Precision), f32="32-bit floats", f64="64-bit floats"),
    "kind": _described(INPUTS, spikes="Counts of spikes", signal="Dimensionless reals"),
    "input": _described(
        INPUTS["spikes"],
        bin="The span of event data that makes one step; dt if left out",
        max="A cap on the count in one bin",
        audio="How sound is heard",
    ),
    "audio": {"cochlea": "A filter bank whose channels fire by their loudness"},
    "neuron": {"sum": "Forwards the total of its arrivals, within the same step"},
    "connect": _described(
        connections.SETTINGS,
        pattern="Which synapses exist; `all` if left out",
        weights="A value, an array or a draw, in the port's unit",
        bias="Added at every step: one value, or one per target",
        delay="A time or a number of steps: one, or one per synapse",
    ),
    "pattern": _described(
        PATTERNS,
        all="Every source to every target",
        one_to_one="Source i to target i",
        random="Each pair, independently, with probability p",
        fixed_indegree="k different sources for each target",
        pairs="`pre[i]` to `post[i]`",
        conv="A convolution, as in PyTorch",
        pool="The sum of each window, channel by channel",
    ),
    "decode": _described(
        get_args(design.Decoder),
        rate="The neuron with the most spikes",
        first_spike="The neuron that spikes first",
        mean="The largest mean",
        max="The largest peak",
        softmax="The largest sum of each step's softmax",
    ),
    "method": _described(
        get_args(design.Method),
        exact="For linear systems, without error",
        euler="For anything; of order 1",
        exponential_euler="For equations that are each linear in their own state; of order 1",
        rk4="For anything; of order 4",
    ),
    "type": {
        "real": "A dimensionless real",
        "int": "64 bits that wrap round",
        "bool": "A condition",
        **{name: f"A real in {dimension.unit}" for name, dimension in DIMENSIONS.items()},
    },
    "target": _described(
        Target._fields[1:],
        dt="The chip's time step; the model's if left out",
        min_delay="The shortest delay, in the chip's steps",
        max_delay="The longest delay, in the chip's steps",
        delay_fallback="Whether to `emulate` or `reject` a longer delay",
        weight_bits="The bits of a weight; floats if left out",
        delayed_weight_bits="The bits of a weight in a connection with any delay above `min_delay`",
        chip="Whose integer neuron, weights and wiring it has",
        max_inputs="The most input channels",
        max_neurons="The most neurons, outputs apart and relays included",
        max_outputs="The most output neurons",
        max_fan_out="The most weights other than 0 that leave one neuron",
        max_fed="How many hidden neurons the input can reach",
        max_read="How many hidden neurons the outputs can read",
    ),
    **{key: _described(words) for key, words in targets.WORDS.items()},
    "train": {key: each.summary[0].upper() + each.summary[1:] for key, each in recipe.KEYS.items()},
    **{key: _described(recipe.choices(key)) for key in recipe.KEYS if recipe.choices(key)},
    "value": _described(
        (*CONSTANTS, *OF_A_STEP),
        dt="The time step in force",
        pi="3.14159...",
        true="The condition that holds",
        false="The condition that fails",
        t="The step's number times dt",
        spiked="The last result of the spike test",
        refractory="Whether the neuron is refractory",
        xi="White noise, of dimension s^-0.5, for `dynamics`",
    ),
    "function": _described(
        BUILT_IN,
        **dict.fromkeys(("sin", "cos", "tan"), "Of an angle in radians"),
        **dict.fromkeys(("sinh", "cosh", "tanh"), "Of a dimensionless number"),
        exp="e to the power x",
        expm1="`exp(x) - 1`, accurate near 0",
        exprel="`(exp(x) - 1) / x`, and 1 at 0",
        log="The natural logarithm",
        log2="The logarithm to base 2",
        log10="The logarithm to base 10",
        sigmoid="`1 / (1 + exp(-x))`",
        sqrt="The square root, of any dimension",
        abs="The magnitude",
        sign="-1, 0 or 1",
        int="Rounded toward 0",
        real="As a real",
        min="The least of 2 to 8 values, element by element",
        max="The greatest of 2 to 8 values, element by element",
        clip="x, kept from low to high",
        floor=f"Down {_ROUNDED}",
        ceil=f"Up {_ROUNDED}",
        round=f"Rounded {_ROUNDED}; a tie goes to the even one",
        reshape="The same elements in C order; one length may be -1",
        transpose="The axes reversed, or in the order given",
        range="Ints, as in Python",
        uniform="Drawn when the model is built, for each synapse or neuron",
        normal="Drawn when the model is built, for each synapse or neuron",
        kaiming="Drawn normally, with mean 0 and variance 2 / fan-in",
        orthogonal="A drawn matrix with orthonormal rows, or columns if it is tall",
        rand="Uniform on [0, 1); in a neuron's blocks, new at each step",
        randn="Standard normal; in a neuron's blocks, new at each step",
        poisson="A count with this mean, new at each step",
        load="An array from an .npy, .npz, safetensors or CSV file",
        learn="Marks a value as trainable, within any bounds given",
    ),
}
"""By role. The words that a setting takes have its key as their role."""
PARAMETERS = {
    "function": BUILT_IN,
    "pattern": {name: names for name, (names, _) in PATTERNS.items() if names},
    "audio": {"cochlea": tuple(audio.SETTINGS)},
}
"""Of the words that are called."""


def takes_word(role: str, key: str) -> bool:
    """Whether a setting's value is one of a few words, and no expression."""
    return key in WORDS[role] and key in WORDS


def form(role: str, word: str) -> str:
    """How a word is written."""
    if role == "keyword":
        return next(forms[word] for forms in FORMS.values() if word in forms)
    if role == "train":
        return f"{word} = {recipe.default_text(word)}"
    names = PARAMETERS.get(role, {}).get(word)
    return word if names is None else f"{word}({', '.join(names if len(names) < 8 else ('a', 'b', '...'))})"
