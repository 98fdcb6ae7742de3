"""The direct calls and the operators against PyTorch's own: on the CPU under the simulator, or on the card."""

import importlib
import inspect

import pytest

import warpkit

torch = pytest.importorskip("torch")
operators = importlib.import_module("warpkit.torch")

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
ORDERED = [*FLOATS, torch.float64, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
SUMMED = [*FLOATS, torch.float64, torch.bool, torch.uint8, torch.int32, torch.int64]

# A function, its arguments after the input, and the types that both libraries take.
CASES = [
    ("topk", (3,), {}, ORDERED),
    ("topk", (2, 1, False), {}, FLOATS),
    ("topk", (), {"k": 2, "dim": 0, "largest": True, "sorted": True}, FLOATS),
    ("kthvalue", (2,), {}, ORDERED),
    ("kthvalue", (2,), {"dim": 1, "keepdim": True}, FLOATS),
    ("sort", (), {}, ORDERED),
    ("sort", (), {"dim": 0, "descending": True, "stable": True}, FLOATS),
    ("argsort", (), {}, ORDERED),
    ("argsort", (1, True), {}, FLOATS),
    ("argmax", (), {}, ORDERED),
    ("argmax", (), {"keepdim": True}, FLOATS),
    ("argmax", (1, True), {}, FLOATS),
    ("sum", (), {}, SUMMED),
    ("sum", (1,), {}, SUMMED),
    ("sum", ((),), {}, FLOATS),
    ("sum", (), {"dim": (1, 2), "keepdim": True, "dtype": torch.float32}, FLOATS),
    ("cumsum", (-1,), {}, SUMMED),
    ("cumsum", (), {"dim": 1, "dtype": torch.float32}, FLOATS),
    ("softmax", (-1,), {}, FLOATS),
    ("softmax", (), {"dim": 0, "dtype": torch.float32}, FLOATS),
    ("log_softmax", (1, torch.float32), {}, FLOATS),
    ("logsumexp", (-1,), {}, FLOATS),
    ("logsumexp", (), {"dim": (0, 1), "keepdim": True}, FLOATS),
]


@pytest.fixture(autouse=True)
def device(request):
    torch.manual_seed(0)
    torch.compiler.reset()
    return "cuda" if request.config.getoption("--gpu") else "cpu"


def distinct(device, dtype=torch.float32, shape=(3, 4, 5)):
    """PyTorch breaks ties in no fixed way, so there are none. Every type holds these numbers exactly."""
    items = torch.randperm(torch.Size(shape).numel()).reshape(shape)
    return (items / 8 if dtype.is_floating_point else items).to(device, dtype)


def assert_close(actual, expected):
    if isinstance(expected, tuple):
        torch.testing.assert_close((actual.values, actual.indices), (expected.values, expected.indices))
    else:
        torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("module", [warpkit, operators], ids=["direct", "operator"])
@pytest.mark.parametrize(("name", "arguments", "keywords", "dtypes"), CASES)
def test_results_match_pytorchs(device, module, name, arguments, keywords, dtypes):
    for dtype in dtypes:
        x = distinct(device, dtype)
        expected = getattr(torch, name)(x.cpu(), *arguments, **keywords)
        actual = getattr(module, name)(x, *arguments, **keywords)
        actual = type(actual)(*(each.cpu() for each in actual)) if isinstance(actual, tuple) else actual.cpu()
        assert_close(actual, expected)


@pytest.mark.parametrize("options", [{}, {"right": True}, {"side": "right", "out_int32": True}])
def test_searchsorted_matches_pytorchs(device, options):
    x = distinct(device)
    sequence = x.flatten()[:20].sort().values
    for module in (warpkit, operators):
        assert_close(module.searchsorted(sequence, x, **options), torch.searchsorted(sequence, x, **options))


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0)])
def test_scalars_and_empty_tensors_match_pytorchs(device, shape):
    x = distinct(device, shape=shape)
    for name in ("sort", "argsort", "sum", "cumsum", "softmax", "logsumexp"):
        assert_close(getattr(warpkit, name)(x, -1), getattr(torch, name)(x, -1))


def test_views_and_out(device):
    x = distinct(device)
    out = (x.new_empty(3, 2), x.new_empty(3, 2, dtype=torch.int64))
    warpkit.topk(x[:, -1], 2, out=out)
    assert_close(warpkit.Selection(*out), torch.topk(x[:, -1], 2))


@pytest.mark.parametrize("module", [warpkit, operators], ids=["direct", "operator"])
def test_a_tensor_that_needs_a_gradient_is_refused(device, module):
    x = torch.nn.Parameter(distinct(device))
    with pytest.raises(ValueError, match="input requires a gradient"):
        module.sum(x)
    with torch.no_grad():
        assert_close(module.sum(x), x.sum())


def test_tensors_that_are_not_plain_memory_are_refused(device):
    x = distinct(device)
    for odd in (x.to_sparse(), x.to("meta"), x.transpose(0, 2), x._neg_view(), x[:, :1].expand(3, 4, 5)):
        with pytest.raises(ValueError, match="must be"):
            warpkit.argmax(odd, -1)


@pytest.mark.parametrize("start", [0, 1])
def test_a_view_of_freed_storage_is_refused(device, start):
    view = distinct(device)[start:]
    view.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="input must have memory"):
        warpkit.argmax(view)


@pytest.mark.parametrize("name", sorted(set(operators.__all__) - {"Sampler"}))
def test_each_schema_has_its_functions_names_and_defaults(name):
    parameters = inspect.signature(getattr(warpkit, name)).parameters.values()
    schema = getattr(torch.ops.warpkit, name).default._schema.arguments
    actual = [
        (each.name, each.default_value if each.has_default_value() else inspect.Parameter.empty) for each in schema
    ]
    assert actual == [(each.name, each.default) for each in parameters if each.name != "out"]


def every_operator(module, x, numbers):
    """`x` is a matrix of eight columns, and `numbers` has an int32 for each row."""
    routes = module.moe_route(x, 2, scoring="sigmoid", bias=x[0], renormalize=True)
    aligned = module.moe_align(routes.experts, 8, 4)
    mixed = module.combine_rows(module.gather_rows(x, aligned.routes, 2), aligned.places, routes.weights)
    return [
        mixed,
        *aligned,
        *module.topk(x, 3),
        *module.kthvalue(x, 2, 0),
        module.searchsorted(module.sort(x[0]).values, x, side="right"),
        module.argsort(x, descending=True),
        module.argmax(x),
        module.sum(numbers),
        module.cumsum(x, 0, dtype=torch.float64),
        module.softmax(x, -1),
        module.log_softmax(x, 0),
        module.logsumexp(x, 1),
        module.topk_indices(x, 3, lengths=numbers),
    ]


def test_one_compiled_graph_has_every_operator_and_serves_any_batch(device):
    compiled = torch.compile(lambda *inputs: every_operator(operators, *inputs), fullgraph=True, dynamic=True)
    for number, rows in enumerate((5, 7)):
        inputs = (distinct(device, shape=(rows, 8)), torch.arange(rows, dtype=torch.int32, device=device))
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            torch.testing.assert_close(compiled(*inputs), every_operator(warpkit, *inputs))


def test_pytorch_accepts_the_registration(device):
    results = torch.library.opcheck(torch.ops.warpkit.topk, (distinct(device), 2, 1))
    assert set(results.values()) == {"SUCCESS"}


def steps(sampler, logits, drafts):
    # This token is dropped, but its step must still advance the slot.
    sampler.sample(logits[:, 0])
    return [sampler.sample(logits[:, 0]), *sampler.verify(logits, drafts), sampler.sample(logits[:, 0])]


@pytest.mark.parametrize("mode", ["default", pytest.param("reduce-overhead", marks=pytest.mark.gpu)])
def test_compiled_sampling_keeps_every_step_in_order(device, mode):
    logits, drafts = torch.zeros(1, 2, 1000, device=device), torch.zeros(1, 1, dtype=torch.int32, device=device)
    direct, traced = warpkit.Sampler(1, like=logits), operators.Sampler(1, like=logits)
    for sampler in (direct, traced):
        sampler.set_slot(0, seed=7)
    compiled = torch.compile(steps, fullgraph=True, mode=mode)
    for _ in range(4):
        torch.testing.assert_close(compiled(traced, logits, drafts), steps(direct, logits, drafts))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 151_936), (64, 32_000), (4096, 256), (1, 1 << 22)])
@pytest.mark.parametrize("dtype", FLOATS)
def test_large_tensors_match_pytorchs(shape, dtype):
    x = torch.randn(shape, device="cuda").to(dtype)
    expected = torch.sort(x, descending=True, stable=True)
    assert_close(warpkit.sort(x, descending=True), expected)
    assert_close(warpkit.topk(x, 50), warpkit.Selection(expected.values[:, :50], expected.indices[:, :50]))
    assert_close(warpkit.softmax(x, -1, torch.float32), torch.softmax(x, -1, torch.float32))
    assert_close(warpkit.cumsum(x > 0, -1), torch.cumsum(x > 0, -1))


@pytest.mark.gpu
def test_work_goes_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1000, device="cuda")
        warpkit.sum(x)
        torch.cuda._sleep(100_000_000)
        assert warpkit.sum(x.fill_(1)).item() == 1000


@pytest.mark.gpu
def test_pytorchs_graph_replays_a_call():
    x, graph = torch.zeros(8, 50_000, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        top = warpkit.topk(x, 50)
    for _ in range(2):
        x.copy_(distinct("cuda", shape=x.shape))
        graph.replay()
        assert_close(top, torch.topk(x, 50))


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two cards")
def test_a_tensor_on_another_card_leaves_the_current_device_alone():
    torch.zeros(1, device="cuda:0")
    assert warpkit.sum(torch.ones(5, device="cuda:1")).item() == 5
    assert torch.cuda.current_device() == 0
