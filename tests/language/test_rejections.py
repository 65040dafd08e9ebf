"""Wrong programs, each beside a right one.

In a case, `«wrong¦right»` marks the one place where the two differ. The wrong program must give exactly one
diagnostic, with the code and the words that follow it.
"""

import re

import pytest

from thrindex.compiler import compile_source

FILE = "{}"
MODEL = """\
use std.neurons: LIF
neuron Two {{ port a, port b, emit a + b }}
neuron Mute {{ state v = 0 }}
fn shift(x) = x + 1 mV
model M {{
    dt = 1 ms, T = 10
    input x: spikes[3]
    output o: LIF[2]
    connect x -> o {{ weights = 1 }}
    {}
}}
"""
CONNECTION = MODEL.replace("{}", "connect x -> o {{ {} }}")
WINDOW = MODEL.replace("{}", "layer a: sum[2, 6, 6]\n{}")
NEURON = """\
neuron N(tau = 10 ms, mode: on | off = on) {{
    state v = 0 mV
    {}
}}
model M {{ dt = 1 ms, T = 10, layer n: N[2], output o: sum[1] }}
"""
REST = "T = 10, output o: sum[1]"

CASES = {
    FILE: [
        ("«from std.neurons import¦use std.neurons:» LIF", "E0300", "write `use std.neurons: LIF`"),
        ("use std.neurons«.¦:» LIF", "E0300", "the form is `use std.neurons: LIF`"),
        ("use std.«neuron¦neurons»: LIF", "E0301", "did you mean `std.neurons`"),
        ("use std«¦.neurons»: LIF", "E0301", "standard library"),
        ("use std.neurons: «Lif¦LIF»", "E0301", "did you mean `LIF`"),
        ("use std.neurons: LIF\nneuron «LIF¦Mine» { }", "E0302", "first here"),
        ("«//¦#» a comment", "E0300", "a comment starts with `#`"),
        ("«def¦fn» f(x) = x", "E0300", "write `fn"),
        ("fn f(x) = «y¦x»", "E0301", "sees only its arguments"),
        ("fn f(x, «x¦y») = x", "E0302", "appears twice"),
        ("fn f(x) = «f¦exp»(x)", "E0304", "calls itself"),
        ("fn f(x) = exp(x«, 2¦»)", "E0305", "takes 1 argument"),
        ("fn f(x) = «ln¦log»(x)", "E0301", "`log`"),
        ("fn f(x) = «pow(x, 2)¦x ^ 2»", "E0301", "a ^ b"),
        ("fn f(x) = x «**¦^» 2", "E0300", "a ^ b"),
        ("fn f(x) = x «\N{MINUS SIGN}¦-» 2", "E0300", "write `-`"),
        ("fn f(x) = x«\N{ZERO WIDTH SPACE}¦»", "E0300", "U+200B", "zero width space"),
        ("fn f(x) = x > 0 «&&¦and» x < 1", "E0300", "write `and`"),
        ("fn f(x) = 0 < x «¦and x» < 1", "E0300", "do not chain"),
        ("fn f(x) = «1 if x else 2¦if x then 1 else 2»", "E0300", "if c then a else b"),
        ("fn f(x) = if x then 1« ¦ else 2»\n", "E0300", "all three parts"),
        ("fn f(x) = if x«\n¦ »then 1«\n¦ »else 2", "E0300", "to continue an expression"),
        ("fn f(x) = 2«¦ * »(x)", "E0300", "needs its `*`"),
        ("fn f(x) = (x + 1«¦)»\nfn g(x) = x", "E0300", "`(` is never closed"),
        ("fn f(x) = x«)¦»", "E0300", "closes nothing"),
        ("fn f(x) = 5 «mv¦mV»", "E0300", "did you mean `mV`"),
        ("fn f(x) = 5 «seconds¦s»", "E0300", "did you mean `s`"),
        ("fn f(x) = x «¦* 1 »ms", "E0300", "* 1 ms"),
        ("target C { dt = 1 ms, «dt¦max_delay» = 2 }", "E0302", "appears twice"),
        ("«let a = 1¦»", "E0300", "belongs directly in a model or neuron"),
        ("neuron A {\nstate v = 0\n«¦}»\nneuron B { }", "E0300", "`{` is never closed", "still open here"),
        ("neuron A«\n¦ »{\n}", "E0300", "same line"),
        ("neuron A(a = 1«¦,»\nb = 2) { }", "E0300", "put a comma"),
        ("neuron A(a = «b¦1», b = 2) { }", "E0308", "declared later"),
        (f"model M {{ dt = 1 ms, {REST} }}\n«model N {{ }}¦»", "E0302", "at most one `model`"),
        (f"model M {{ «¦dt = 1 ms,» {REST} }}", "E0303", "does not set `dt`"),
        (f"model M {{ «Dt¦dt» = 1 ms, {REST} }}", "E0301", "did you mean `dt`"),
        (f"model M {{ «param ¦»dt = 1 ms, {REST} }}", "E0302", "write just `dt = ...`"),
        (f"model M {{ dt = 1«¦ ms», {REST} }}", "E0307", "must be time"),
        (f"model M {{ dt = «0¦1» ms, {REST} }}", "E0121", "positive"),
        (f"model M {{ dt = 1 «step¦ms», {REST} }}", "E0304", "dt -> dt"),
        ("model M { dt = 1 ms, T = «10.5¦10», output o: sum[1] }", "E0120", "`10` or `11`"),
        ("model M { dt = 1 ms, T = «0¦1», output o: sum[1] }", "E0121", "at least one step"),
        ("model M { dt = 1 ms, T = 1, «layer¦output» o: sum[1] }", "E0303", "has no output"),
        (
            "«¦use std.neurons: LIF»\nmodel M { dt = 1 ms, T = 1, output o: LIF[1] }",
            "E0301",
            "add `use std.neurons: LIF`",
        ),
        (
            "neuron A(k) { emit k }\nmodel M { dt = 1 ms, T = 1, output o: A[1]«¦(2)» }",
            "E0305",
            "needs `k`",
        ),
    ],
    MODEL: [
        ("«layr¦layer» h: LIF[3]", "E0300", "found `layr`", "did you mean `layer`"),
        ("«¦layer» h: LIF[3]", "E0300", "start it with"),
        ("«¦connect» x -> o { weights = 1 }", "E0300", "write `connect"),
        ("«state¦let» v = 0", "E0300", "belongs directly in a neuron"),
        ("layer h: LIF«(3)¦[3]»", "E0300", "the form is `layer name: LIF[100]"),
        ("layer h: «Lif¦LIF»[3]", "E0301", "did you mean `LIF`"),
        ("layer «o¦h»: LIF[3]", "E0302", "appears twice"),
        ("«output¦layer» h: LIF[3]", "E0302", "exactly one `output`"),
        ("layer h: LIF[«0¦1»]", "E0121", "at least 1"),
        ("layer h: LIF[5 «/¦//» 2]", "E0306", "always gives a real"),
        ("layer h: LIF[T«¦ / dt»]", "E0306", "divide it by dt"),
        ("layer h: LIF[round(«uniform(1, 5)¦2.5»)]", "E0308", "cannot be random"),
        ("layer h: LIF[«o¦2»]", "E0301", "is a layer"),
        ("layer h: LIF[3](«tau¦tau_mem» = 5 ms)", "E0301", "did you mean `tau_mem` or `tau_syn`"),
        ("layer h: LIF[3](tau_mem = 20«¦ ms»)", "E0307", "time (s)", "dimensionless", "* 1 ms"),
        ("layer h: LIF[3](tau_mem = 20 «* msecond¦ms»)", "E0301", "write `1 ms`"),
        ("layer h: LIF[3](tau_mem = [5, «1¦2», 5] * 1 ms)", "E0101", "for neuron 1", "tau_mem = 1 ms"),
        ("layer h: LIF[3](threshold = 1« mV¦»)", "E0307", "/ 1 mV"),
        ("layer h: LIF[3](threshold = [1, 2«¦, 3»])", "E0106", "[2], but [3]"),
        ("layer h: LIF[3](threshold = 1e«39¦38»)", "E0122", "not finite in f32"),
        ("layer h: LIF[3](threshold = 1, «¦tau_mem =» 5 ms)", "E0305", "without a name"),
        ("layer h: LIF[3](reset = «none¦zero»)", "E0301", "`subtract` or `zero`"),
        ('layer h: LIF[3](reset = «"zero"¦zero»)', "E0306", "without quotes"),
        ("layer h: LIF[3](reset = «0¦zero»)", "E0306", "`subtract` or `zero`"),
        ("«¦param» width = 3\nlayer h: LIF[width]", "E0301", "write `param width`"),
        ("let a = b\nlet b = «a¦1»", "E0304", "a -> b -> a"),
        ("let «if¦when» = 1", "E0302", "is a keyword"),
        ("let a = 1 «\n+¦+\n» 2", "E0300", "end the line with an operator"),
        ("let a = 1 + «¦2»\nlet b = 2", "E0300", "line 10 is unfinished"),
        ("let a = 1 mV + 1 «ms¦V»", "E0307", "voltage (V) and time (s)"),
        ("let a = «d¦dt»", "E0301", "unknown name `d`"),
        ("let a = «t¦dt»", "E0301", "only in a neuron"),
        ("let a = exp(1 ms«¦ / dt»)", "E0307", "must be dimensionless"),
        ("let a = shift(1 «ms¦V»)", "E0307", "in this call"),
        ("let a = (2 «mV¦») ^ [1, 2]", "E0307", "constant exponent"),
        ("let a = (1 ms ^ 101) * ((1 ms ^ 100) ^ «100¦10»)", "E0307", "no sensible dimension"),
        ("let a = not «1¦true»", "E0306", "expected a condition"),
        ("let a = 1e«400¦40»", "E0121", "beyond 64-bit floats"),
        ("let a = «poisson(1)¦rand()»", "E0308", "belongs in a neuron"),
        ("let a = [1, 2] + [1, 2«, 3¦»]", "E0106", "do not broadcast"),
        ("let a = [[1, 2], [1«¦, 2»]]", "E0106", "one shape"),
        ("let a = [1«¦,» 2]", "E0300", "put a comma"),
        ("let a = range(3)[«3¦-3»]", "E0121", "from 0 to 2"),
        ("let a = range(3)[2:«2¦3»]", "E0121", "slice is empty"),
        ("let a = range(3)[0«, 0¦»]", "E0106", "2 subscripts"),
        ("let a = range(start = 1, «stride¦stop» = 5)", "E0305", "needs `stop`"),
        ("let a = reshape(range(6), [«4¦3», 2])", "E0106", "6 elements"),
        ("let a = reshape(range(6), «(3, 2)¦[3, 2]»)", "E0300", "square brackets"),
        ("let a = transpose(«normal(0, 1)¦reshape(normal(0, 1), [2, 2])»)", "E0106", "give it a shape"),
        ("let a = reshape(normal(range(3), 1), [2, «2¦3»])", "E0106", "must broadcast"),
        ("let a = learn(1, min = «3¦0», max = 2)", "E0121", "`max` below `min`"),
        ("seed = «-1¦1»", "E0121", "at least 0"),
        ("seed = 2^«64¦62»", "E0121", "64-bit int"),
        ("precision = «float32¦f32»", "E0301", "`f32` or `f64`"),
        ("decode «mean¦first_spike»", "E0306", "cannot decode spikes"),
        ('require T > «1 s¦1 ms», "too short"', "E0101", "too short"),
        ('require T > dt«¦,» "too short"', "E0300", "put a comma"),
        ("train { epochs = 1, «epochs¦batch_size» = 2 }", "E0302", "appears twice"),
        ("connect x -> «out¦o» { weights = 1 }", "E0301", "no layer `out`"),
        ("connect «o -> x¦x -> o» { weights = 1 }", "E0308", "cannot be a target"),
        ("connect x -> o.«v¦x» { weights = 1 }", "E0301", "no port `v`"),
        ("connect x -> o«\n¦ »{ weights = 1 }", "E0300", "same line"),
        ("connect x[0:«5¦3»] -> o { weights = 1 }", "E0121", "ends at 3"),
        ("connect x[0:3«:2¦»] -> o { weights = 1 }", "E0106", "consecutive"),
        ("connect o -> o { weights = 1, delay = [0, 1] * dt«¦ + dt» }", "E0123", "o -> o", "+ dt"),
        ("layer h: Two[1]\nconnect x -> h«¦.a» { weights = 1 }", "E0303", "`h.a` or `h.b`"),
        ("layer h: «Mute¦LIF»[1]\nconnect h -> o { weights = 1 }", "E0303", "sends nothing"),
        ("layer h: «Mute¦LIF»[1]\nconnect x -> h { weights = 1 }", "E0303", "no port"),
    ],
    CONNECTION: [
        ("«bias¦weights» = 1", "E0303", "no weights"),
        ("«weight¦weights» = 1", "E0301", "did you mean `weights`"),
        ("weights«:¦ =» 1", "E0300", "name = value"),
        ("weights = 1«¦,» delay = 2", "E0300", "put a comma"),
        ("weights = 1«;¦,» delay = 2", "E0300", "remove the `;`"),
        ("weights = 1« mV¦»", "E0307", "declared as dimensionless"),
        ('weights = «"w.npy"¦1»', "E0306", "load("),
        ("weights = «load('w.npy')¦1»", "E0300", "double quotes"),
        ("weights = kaiming«¦()»", "E0301", "it is a function"),
        ("weights = «random(0.1)¦rand()»", "E0301", "is a `pattern`"),
        ("weights = 1 / «0¦2»", "E0122", "inf"),
        ("weights = normal(0, «-1¦1»)", "E0121", "standard deviation"),
        ("weights = uniform(«2¦0», 1)", "E0121", "`high` below `low`"),
        ("weights = reshape(range(6), «[3, 2]¦[2, 3]»)", "E0106", "transpose", "[targets, sources]"),
        ("weights = «range(6)¦reshape(range(6), [2, 3])»", "E0106", "reshape(..., [2, 3])"),
        ("weights = range(3)[[0, 1, «3¦2»]]", "E0121", "index 3"),
        ("weights = 1, bias = range(«3¦2»)", "E0106", "one per target"),
        ("weights = 1, delay = «-1¦1»", "E0121", "negative"),
        ("weights = 1, delay = «1.5¦2» ms", "E0102", "1.5 steps"),
        ("weights = 1, delay = 2 «mS¦ms»", "E0307", "conductance"),
        ("weights = 1, delay = uniform(1.2 ms, «1.8¦2» ms)", "E0102", "no whole number"),
        ("weights = 1, pattern = «dense¦all»", "E0301", "`one_to_one`"),
        ("weights = 1, pattern = «one_to_one¦all»", "E0106", "3 sources to 2 targets"),
        ("weights = 1, pattern = random«¦(0.1)»", "E0305", "needs `p`"),
        ("weights = 1, pattern = random(«10¦1»)", "E0121", "from 0 to 1"),
        ("weights = 1, pattern = fixed_indegree(«4¦3»)", "E0121", "4 different sources"),
        ("weights = 1, pattern = pairs([0, 2], [0, «2¦1»])", "E0121", "`post`"),
        ("weights = 1, pattern = pairs([0, 2], [0, 1«, 1¦»])", "E0106", "same length"),
    ],
    WINDOW: [
        ("layer b: sum[2, «2, 2¦3, 3»]\nconnect a -> b { pattern = pool(2) }", "E0106", "shape [2, 3, 3]"),
        ("layer b: sum[2, 1, 1]\nconnect a -> b { pattern = pool(«7¦6») }", "E0106", "nowhere to fit"),
        (
            "layer b: sum[3, 4, 4]\nconnect a -> b { pattern = conv(groups = «2¦1»), weights = 1 }",
            "E0106",
            "2 groups",
        ),
        (
            "layer b: sum[3, 2, 2]\nconnect a -> b { pattern = conv(2«¦, kernel = 3»), weights = 1 }",
            "E0106",
            "kernel is unknown",
        ),
    ],
    NEURON: [
        ("«stat¦state» u = 0", "E0300", "did you mean `state`"),
        ("«threshold¦spike when» v > 1 mV", "E0300", "write `spike when"),
        ("spike «if¦when» v > 1 mV", "E0300", "write `spike when"),
        ("spike when v «=¦==» 1 mV", "E0300", "`==`"),
        ("spike when v«¦ > 0»", "E0306", "found voltage"),
        ("spike when v > 1«¦ mV»", "E0307", "* 1 mV"),
        ("spike «1.5¦2» when v > 0", "E0306", "expected an int"),
        ("spike when v > 0\n«emit v¦»", "E0302", "one `spike` or one `emit`"),
        ("spike when v > 0\nrefractory «¦while» v > 0", "E0308", "`refractory while`"),
        ("spike when v > 0\nrefractory «2.5¦2» ms", "E0120", "2.5 steps"),
        ("spike when v > 0\nrefractory «-¦»2 ms", "E0121", "negative"),
        ("«¦spike when v > 0»\nrefractory 2 ms", "E0303", "needs a spike"),
        ("state u = 0« unless refractory¦»", "E0303", "never refractory"),
        ("«v = 0¦update { v = 0 }»", "E0300", "statements belong in `update"),
        ("«v' = 0¦dynamics euler { v' = 0 }»", "E0300", "derivatives belong"),
        ("dynamics exact { «dv/dt¦v'» = -v / tau }", "E0300", "written `v' = ...`"),
        ("dynamics exact { v' = -v / tau« : volt¦» }", "E0300", "declaration gives its unit"),
        ("dynamics «¦exact» { v' = -v / tau }", "E0300", "name the method"),
        ("dynamics «linear¦exact» { v' = -v / tau }", "E0301", "`exponential_euler`"),
        ("dynamics exact { v' = -v«¦ / tau» }", "E0307", "time constant"),
        ("dynamics exact { «tau¦v»' = 0 }", "E0308", "cannot be changed"),
        ("state u\ndynamics exact { v' = 0 }\ndynamics euler { «v¦u»' = 0 }", "E0302", "appears twice"),
        ("state n«: int¦»\ndynamics euler { n' = 0 }", "E0306", "only a real state"),
        ("«¦held» port i: voltage\ndynamics exact { v' = i / tau }", "E0308", "held port"),
        ("dynamics «exact¦rk4» { v' = v^2 / tau / 1 mV }", "E0124", "integrate `v^2`", "use `dynamics rk4`"),
        (
            "state g = 1\ndynamics «exact¦exponential_euler» { v' = -(g * v) / tau, g' = -g / tau }",
            "E0124",
            "g * v",
            "use `dynamics exponential_euler`",
        ),
        (
            "dynamics «exponential_euler¦euler» { v' = exp(v / 1 mV) * 1 mV/ms }",
            "E0124",
            "integrate `exp(v / 1 mV)`",
            "its own state",
        ),
        ("dynamics «exact¦rk4» { v' = sin(t / tau) * 1 mV/ms }", "E0124", "integrate `t`"),
        ("update { «if v > 0 { v = 0 }¦v = if v > 0 then 0 else v» }", "E0300", "no `if` statement"),
        ("update { «vv¦v» = 0 }", "E0301", "did you mean `v`"),
        ("update { v *= 2« mV¦» }", "E0307", "voltage^2 (V^2)"),
        ("update { v = «uniform(0, 1)¦rand()» * 1 mV }", "E0308", "draw once"),
        ("update { v = «xi * sqrt(dt)¦randn()» * 1 mV }", "E0308", "only in `dynamics`"),
        ("update { v = «[1, 2]¦1» * 1 mV }", "E0308", "one value per neuron"),
        ("update { v = if mode == «of¦off» then 0 else v }", "E0301", "did you mean `off`"),
        ("emit «mode¦mode == on»", "E0306", "== on"),
        ("port i«¦: voltage»\nupdate { v += i }", "E0307", "a port without a type"),
        ("port i: «¦1 »mV\nupdate { v += i }", "E0301", "a unit, not a type"),
        ("port «v¦i»\nemit «v¦i»", "E0302", "appears twice"),
        ("state u«¦: bool» = true", "E0306", "u: bool"),
        ("state u = «t¦dt»", "E0308", "before the first step"),
        ("state «dt¦delta» = 0", "E0302", "time step"),
        ("require «v¦tau» > 0", "E0308", "before the first step"),
        ("let a = 1 mV + 1 «ms¦V»\nupdate { v = a }\nemit a", "E0307", "cannot add"),
    ],
}
FLAT = [(frame, *case[:2], case[2:]) for frame, cases in CASES.items() for case in cases]


def side(frame, case, which):
    return frame.format(re.sub("«(.*?)¦(.*?)»", lambda sides: sides[which], case, flags=re.DOTALL))


@pytest.mark.parametrize(("frame", "case", "code", "words"), FLAT, ids=[row[1] for row in FLAT])
def test_refused_beside_an_accepted_neighbour(frame, case, code, words, refusal, tmp_path):
    fault = refusal(side(frame, case, 1))
    assert [each.code for each in fault.diagnostics] == [code], str(fault)
    (found,) = fault.diagnostics
    said = " ".join([found.message, found.cause, found.fix, *(label.text for label in found.labels)])
    assert [word for word in words if word not in said] == [], str(fault)
    assert found.span is not None
    assert compile_source(tmp_path / "right.thr", {}, side(frame, case, 2))[1] == ()
