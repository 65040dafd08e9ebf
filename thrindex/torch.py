"""A compiled model as a PyTorch module, on the native forward and backward passes."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from thrindex.api import compile
from thrindex.data import inputs
from thrindex.diagnostics import Code, error
from thrindex.ir.design import INPUT
from thrindex.ir.recipe import amended
from thrindex.model import FilePath, Model
from thrindex.numerics.arrays import Array
from thrindex.optional import optional
from thrindex.training.initialise import scale_weights
from thrindex.training.learner import Learner, goal_of
from thrindex.training.native.engine import Engine
from thrindex.training.native.tape import SENT, Tape

if TYPE_CHECKING:
    torch: Any
else:
    torch = optional("torch", "torch", "`thrindex.torch`")


class Module(torch.nn.Module):  # type: ignore[misc]
    """Maps `[batch, T, features...]` to what the output layer sends, `[batch, T, neurons...]`.

    `learned` has a parameter for each `learn`, in SI units or for a delay in steps. A forward pass first
    moves them within their bounds. `settings` are those of a `train` block that bear on the passes.
    """

    def __init__(
        self,
        model: Model | FilePath,
        *,
        target: str | None = None,
        dt: str | None = None,
        threads: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__()
        model = model if isinstance(model, Model) else compile(model)
        self.recipe = amended(model.design.recipe, settings)
        self._arguments = (
            model,
            goal_of(model, target, dt),
            inputs.threads_option(threads),
        )
        self._open()
        self.blur = 0.0
        """From 0 to 1: how much of `delay_blur` is applied. In `eval()` mode delays are whole steps."""
        self.learned = torch.nn.ParameterDict(
            [
                (
                    each.name.replace(".", ": "),
                    torch.nn.Parameter(torch.tensor(np.array(each.values, order="C"))),
                )
                for each in self._learner.parameters
            ]
        )

    def forward(self, x: Any) -> Any:
        with torch.no_grad():
            for parameter, tensor in zip(self._learner.parameters, self.learned.values(), strict=True):
                for bound, limit in ((parameter.low, torch.maximum), (parameter.high, torch.minimum)):
                    if bound is not None:
                        tensor.data.copy_(limit(tensor, torch.tensor(np.array(bound)).to(tensor)))
        return _Passes.apply(self, torch.as_tensor(x), *self.learned.values())

    def initialise(self, x: Any) -> None:
        """Scale drawn weights on a batch, as `thrc train` does at its start."""
        with self._lock, torch.no_grad():
            self._take(self.learned.values())
            scale_weights(
                self._learner,
                self._engine,
                self._checked(torch.as_tensor(x))[0],
                self.recipe.initial_activity,
            )
            for parameter, tensor in zip(self._learner.parameters, self.learned.values(), strict=True):
                tensor.copy_(torch.from_numpy(parameter.values))

    def sealed(self) -> Model:
        """The model that the parameters now make, with its delays rounded."""
        with self._lock:
            self._take(self.learned.values())
            return self._learner.sealed()

    def _open(self) -> None:
        model, goal, threads = self._arguments
        self._learner = Learner(model, goal, self.recipe, input_gradient=True)
        self._engine, self._lock = Engine(self._learner.plan, threads, self.recipe.seed), threading.Lock()

    def _take(self, tensors: Any) -> None:
        for parameter, tensor in zip(self._learner.parameters, tensors, strict=True):
            values = tensor.detach().cpu().numpy()
            if not np.isfinite(values).all():
                raise error(
                    Code.DIVERGED, f"`{parameter.name}` is no longer finite", fix="lower the learning rate"
                )
            parameter.values[...] = values
            parameter.clip()

    def _checked(self, x: Any) -> tuple[Array, bool]:
        network = self._learner.network
        declared = inputs.declared_input(network, True)
        assert declared is not None
        array = (x.float() if x.dtype == torch.bfloat16 else x).detach().cpu().numpy()
        leading = inputs.leading_axes(array, declared, (1, 2))
        if x.requires_grad or (x.is_floating_point() and leading and leading[-1] == network.steps):
            # It may be what another module made, so it need not be whole counts, and is not rebinned.
            network, declared = network._replace(retimed_from=None), declared._replace(spiking=False)
        given, is_batch = inputs.batch_of(array, network, declared)
        if given.dtype.kind == "f" and declared.max_count is not None:
            given = np.minimum(given, declared.max_count)
        return given, is_batch

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: each for name, each in vars(self).items() if name not in ("_learner", "_engine", "_lock")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._open()


class _Passes(torch.autograd.Function):  # type: ignore[misc]
    """The backward pass takes the forward one again, a few samples at a time, so nothing large is kept."""

    @staticmethod
    def forward(context: Any, module: Module, x: Any, *parameters: Any) -> Any:
        learner, (given, is_batch) = module._learner, module._checked(x)
        first = int(torch.randint(1 << 62, ())) if module.training else 0
        kept = learner.dropout(
            np.random.default_rng(first), len(given), module.recipe.dropout * module.training
        )
        if not 0 <= module.blur <= 1:
            raise error(Code.OUT_OF_RANGE, f"`blur` must be from 0 to 1, not {module.blur}")
        schedule = (module.blur, False) if module.training else (0, True)

        def send(tape: Tape, part: slice) -> Array:
            masks = {layer: each[part] for layer, each in kept.items()}
            return tape.forward(given[part], first + np.arange(part.start, part.stop), masks)

        context.save_for_backward(x, *parameters)
        context.module, context.send, context.schedule, context.count = module, send, schedule, len(given)
        with module._lock:
            module._take(parameters)
            learner.load(*schedule)
            parts = module._engine.map(len(given), lambda tape, part: send(tape, part).swapaxes(0, 1).copy())
        shape = (*given.shape[not is_batch : 2], *learner.model.output_shape)
        return torch.from_numpy(np.concatenate(parts).reshape(shape)).to(x.device)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, of_output: Any) -> tuple[Any, ...]:
        module, (x, *parameters) = context.module, context.saved_tensors
        learner, engine = module._learner, module._engine
        gradient = of_output.cpu().numpy().reshape(context.count, learner.network.steps, -1)

        def work(tape: Tape, part: slice) -> Any:
            context.send(tape, part)
            tape.backward(gradient[part].swapaxes(0, 1), {}, to_input=x.requires_grad)
            of_input = tape.cells[INPUT].by_step(SENT.gradient, tape.count)
            return of_input.swapaxes(0, 1).copy() if x.requires_grad else None

        with module._lock:
            module._take(parameters)
            learner.load(*context.schedule)
            parts = engine.map(context.count, work)
            found = [np.array(each, order="C") for each in learner.gradients(engine.gradients()).values()]
        of_input = torch.from_numpy(np.concatenate(parts)).reshape(x.shape).to(x) if x.requires_grad else None
        if of_input is not None and (cap := learner.network.input.max_count) is not None:
            of_input *= x <= cap
        return (
            None,
            of_input,
            *(torch.from_numpy(each).to(own) for each, own in zip(found, parameters, strict=True)),
        )
