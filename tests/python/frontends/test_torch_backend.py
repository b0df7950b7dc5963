"""torch.compile(backend="tenon") against eager PyTorch: aliasing, strides, weights, gradients and randomness."""

import copy

import pytest

from support import refusal

torch = pytest.importorskip("torch")
pytest.importorskip("tenon.pytorch")

nn, F = torch.nn, torch.nn.functional
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    monkeypatch.setenv("TENON_CFLAGS", "-O0")
    torch.compiler.reset()


def compiled(function, *, freezing=False, **settings):
    options = {"threads": 1, "target": "llvm", "freezing": freezing}
    return torch.compile(function, backend="tenon", options=options, **settings)


def sharing(tensors):
    """For each tensor: the first that is the same object, the first with its storage, and its place in that."""
    objects, storages = list(map(id, tensors)), [t.untyped_storage().data_ptr() for t in tensors]
    return [
        (objects.index(id(t)), storages.index(s), t.stride(), t.storage_offset())
        for t, s in zip(tensors, storages, strict=True)
    ]


def check(function, *makers, **settings):
    """Each maker gives the arguments of one call. What becomes of them counts too."""
    fast = compiled(function, **settings)
    for make in makers:
        seen = []
        for callee in (fast, function):
            torch.manual_seed(0)
            arguments = make()
            seen.append([*torch.utils._pytree.tree_leaves(callee(*arguments)), *arguments, torch.rand(1)])
        torch.testing.assert_close(*seen)
        ours, theirs = ([value for value in values if torch.is_tensor(value)] for values in seen)
        assert sharing(ours) == sharing(theirs)
        assert [t.requires_grad for t in ours] == [t.requires_grad for t in theirs]


def test_views_keep_their_aliasing_across_a_graph_break():
    def f(x):
        y = x * 2
        head, column = y[:2], x.t()[1]
        torch._dynamo.graph_break()
        head.zero_()
        column += y[:, 0]
        return y + 1, head, x, x.detach(), x[1:].expand(2, -1, -1), y.view(torch.int32)

    check(f, *(lambda n=n: (torch.randn(n, 3),) for n in (4, 6, 5, 1)))


def test_arguments_may_start_to_overlap_at_any_call():
    def f(a, b):
        a.sub_(3)
        return a * b

    def windows(start, other):
        store = torch.randn(12)
        return store[start : start + 6], store[other : other + 6]

    def through_numpy():
        store = torch.randn(12).numpy()
        return torch.from_numpy(store[:6]), torch.from_numpy(store[2:8])

    places = [(0, 6), (0, 3), (4, 1), (2, 2)]
    check(f, *(lambda p=p: windows(*p) for p in places), through_numpy, lambda: (torch.randn(6),) * 2)
    store = torch.randn(6)
    assert refusal(compiled(f), store, store.view(torch.int32)).code == "unsupported-input"


def test_results_have_pytorchs_strides():
    convolution = nn.Conv2d(3, 4, 1).requires_grad_(False)

    def f(image, x):
        x[0] += 1
        return convolution(image), x.exp(), x.contiguous(), (x + 1)[:, ::2]

    def make():
        return torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last), torch.randn(5, 8)[1:, ::2].t()

    check(f, make)


def test_numbers_and_sizes_that_depend_on_data():
    def f(x, position, scale):
        kept = x[x > 0]
        return x[position] * scale, x[position], kept[1:], x.shape[0] // 2 + position

    calls = [(6, 1, 0.5), (7, 2, 1.5), (9, 4, 2.5)]
    check(f, *(lambda n=n, rest=rest: (torch.randn(n, 3), *rest) for n, *rest in calls), fullgraph=True)


def test_control_flow_complex_numbers_and_decompositions():
    def f(x):
        turned = torch.view_as_complex(x) * torch.polar(x[:, 0].abs(), x[:, 1])
        branch = torch.cond(x.sum() > 0, lambda y: y.cos(), lambda y: y.sin(), (x,))
        return torch.view_as_real(turned), branch, torch.rot90(x) + torch.tensor([1.0, 2.0, 3.0])

    check(f, lambda: (torch.rand(3, 2),), lambda: (-torch.rand(3, 2),))


def test_what_dynamo_writes_in_its_own_way():
    def f(x, slope, scale):
        x.data += 1
        y = torch.utils.checkpoint.checkpoint(torch.sin, x.data, use_reentrant=False)
        return F.leaky_relu(y, slope) * scale, F.interpolate(x[None], scale_factor=1.5)

    check(f, lambda: (torch.randn(3, 4), 0.5, 2.5), lambda: (torch.randn(3, 5), 0.25, 3.5), dynamic=True)
    check(lambda x: torch.vmap(torch.func.grad(torch.dot))(x, x.sin()), lambda: (torch.randn(3, 2),))


def test_random_numbers_are_pytorchs():
    def f(x):
        torch.rand(3)
        noise = torch.randn_like(x.t()).t() + torch.randint(5, (x.shape[0], 1))
        x[0].uniform_(-2, 2)
        return F.dropout(x, training=False) + noise, torch.randperm(x.shape[0])

    check(f, *(lambda n=n: (torch.randn(n, 20),) for n in (2, 3, 4)))
    error = refusal(compiled(lambda x: torch.bernoulli(x) + 1), torch.rand(3))
    assert error.code == "unsupported-operator" and "torch.compiler.disable" in error.help
    draw = torch.compiler.disable(lambda x: torch.bernoulli(x))
    check(lambda x: draw(x) + 1, lambda: (torch.rand(9),))
    assert refusal(compiled(lambda x: F.dropout(x)), torch.rand(3)).code == "not-inference"


def test_autocast_around_and_inside_a_graph():
    def f(x, w):
        with torch.autocast("cpu", enabled=False):
            exact = x @ w
        with torch.autocast("cpu", torch.float16):
            half = x @ w
        return exact, half, F.linear(x, w).relu()

    def make():
        return torch.randint(-4, 4, (2, 3)) / 2, torch.randint(-4, 4, (3, 3)) / 4

    check(f, make)
    with torch.autocast("cpu", torch.bfloat16):
        check(f, make)


def test_changed_weights_are_seen():
    with torch.inference_mode():
        net, other, x = nn.Linear(8, 4), nn.Linear(8, 4), torch.randn(2, 8)
        fast = compiled(net)
        changes = [
            lambda: None,
            lambda: net.weight.data.add_(1),
            lambda: net.load_state_dict(other.state_dict()),
            lambda: net.bias.detach().numpy().fill(3),
        ]
        for change in changes:
            change()
            torch.testing.assert_close(fast(x), net(x))


class Averaging(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("average", torch.zeros(3))

    def forward(self, x):
        return self.average.lerp_(self.linear(x), 0.5) * 2


@torch.no_grad()
def test_freezing_makes_constants_of_the_weights_that_a_graph_only_reads():
    net, x = Averaging(), torch.randn(3)
    twin, fast = copy.deepcopy(net), compiled(net, freezing=True)
    for _ in range(2):
        torch.testing.assert_close(fast(x), twin(x))
    net.linear.bias.data += 1
    torch.testing.assert_close(fast(x), twin(x))
    net.load_state_dict(Averaging().state_dict())
    twin = copy.deepcopy(net)
    torch.testing.assert_close(fast(x), twin(x))


def test_a_gradient_is_refused_and_never_dropped():
    net, head = nn.Linear(3, 3), nn.Linear(3, 1)

    def f(x, total):
        y = net(x).sigmoid()
        y += 1  # PyTorch could not differentiate this either, but it does run it
        total[0] += y[0]
        return y[1:], y.detach(), x * 2, net.bias[:2]

    check(f, lambda: (torch.randn(2, 3), torch.zeros(2, 3)))
    total = torch.zeros(2, 3)
    part, _, plain, bias = compiled(f)(torch.randn(2, 3), total)
    for result in (part, total):
        assert refusal(head(result).sum().backward).code == "no-gradient"
    assert refusal(torch.autograd.grad, part.sum(), net.weight, allow_unused=True).code == "no-gradient"
    (head(plain).sum() + bias.sum()).backward()
    assert net.bias.grad.tolist() == [1, 1, 0]
    with torch.no_grad():
        part = compiled(f)(torch.randn(2, 3), torch.zeros(2, 3))[0]
    head(part).sum().backward()
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        assert refusal(compiled(lambda x: x * 2), dual).code == "no-gradient"


def test_a_graph_may_update_parameters_and_switch_gradients_off():
    def f(weight, x):
        y = weight * x
        torch.set_grad_enabled(False)
        weight -= x
        return y

    weight = nn.Parameter(torch.ones(2))
    with torch.enable_grad():
        y = compiled(f)(weight, torch.tensor([2.0, 3.0]))
        assert not torch.is_grad_enabled()
    assert y.requires_grad and weight.is_leaf and weight.tolist() == [-1, -2]


def test_what_cannot_be_done_is_refused():
    def reshapes(x):
        return x.add_(1).t_() * 2

    assert refusal(compiled(reshapes), torch.ones(2, 2)).code == "unsupported-model"
    assert refusal(compiled(lambda x: x + 1), torch.ones(2, device="meta")).code == "bad-array"
    addresses = compiled(lambda x: x.as_strided((2,), (1,), 1) + 1)
    assert addresses(torch.arange(4.0)).tolist() == [2, 3]
    assert refusal(addresses, torch.arange(5.0)[1:]).code == "unsupported-input"
