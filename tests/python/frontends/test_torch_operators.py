"""ATen's operators, as torch.export records them, against PyTorch."""

import pytest

torch = pytest.importorskip("torch")
vision = pytest.importorskip("torchvision.ops")
from torch_cases import check_cases  # noqa: E402

nn, F, aten = torch.nn, torch.nn.functional, torch.ops.aten
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]
INF, NAN = float("inf"), float("nan")
torch.manual_seed(0)

INPUTS = {
    "a": torch.randn(3, 4),
    "b": torch.randn(3, 4),
    "row": torch.randn(4),
    "unit": torch.rand(3, 4) * 0.9 + 0.05,
    "odd": torch.tensor([[NAN, INF, -INF, 0.0], [-0.0, 2.5, -3.5, 1e-3], [30.0, -30.0, 1.0, -1.0]]),
    "whole": torch.tensor([[7, -7, 3, 0], [2, 9, -4, 5], [1, 1, 8, -2]]),
    "index": torch.tensor([[0, 2, 1, 0], [2, 2, 0, 1]]),
    "mask": torch.tensor([[True, False, True, True], [False] * 4, [True, True, False, True]]),
    "cube": torch.randn(2, 3, 4),
    "image": torch.randn(2, 4, 7, 6),
}


def each(names, make):
    return {name: make(getattr(F, name, None) or getattr(torch, name)) for name in names.split()}


def joined(*results):
    return torch.stack(results)


ELEMENTWISE = {
    **each("abs neg exp exp2 expm1 erf erfc sin cos tan sinh cosh tanh asinh atan", lambda f: lambda a: f(a)),
    **each("square sigmoid deg2rad rad2deg reciprocal frac sinc", lambda f: lambda a: f(a)),
    **each("sqrt rsqrt log log2 log10 log1p asin acos atanh logit", lambda f: lambda unit: f(unit)),
    **each(
        "sign floor ceil round trunc isnan isinf isfinite isposinf isneginf nan_to_num", lambda f: lambda odd: f(odd)
    ),
    **each("add sub mul div fmod remainder floor_divide maximum minimum hypot", lambda f: lambda a, row: f(a, row)),
    **each("atan2 copysign fmax fmin logaddexp", lambda f: lambda odd: f(odd[:, :, None], odd[:, None])),
    **each("eq ne lt le gt ge logical_and logical_or logical_xor", lambda f: lambda whole, odd: f(whole, odd)),
    **each(
        "relu relu6 elu selu celu gelu silu mish softplus softsign logsigmoid",
        lambda f: lambda a: f(4 * a),
    ),
    **each(
        "hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink leaky_relu rrelu glu",
        lambda f: lambda a: f(4 * a),
    ),
    "scaled": lambda a, b: joined(
        torch.add(a, b, alpha=2), torch.sub(a, 3, alpha=0.5), 1 - a, torch.rsub(a, b, alpha=3)
    ),
    "whole_division": lambda whole: joined(
        whole // 3, whole // -3, whole % -3, torch.div(whole, 3, rounding_mode="trunc")
    ),
    "promotion": lambda whole, a, mask: (
        whole / 2,
        whole * 0.5,
        whole + a,
        mask + 1,
        mask * mask,
        mask + mask,
        whole.exp(),
    ),
    "narrow": lambda a, whole: (
        (a * 1e5).half() * 1e-5,
        a.bfloat16() + whole,
        a.double() + a,
        a.half() > 0.1,
        whole > 0.5,
    ),
    "powers": lambda unit, b: joined(unit**2, unit**0.5, unit**-0.5, 2**b, unit**b, torch.xlogy(b, unit)),
    "bits": lambda whole: joined(whole & 6, whole | 1, whole ^ whole.flip(0), ~whole, whole << 2, whole >> 1, whole**2),
    "blends": lambda a, b, unit: joined(
        a.lerp(b, 0.3), a.lerp(b, unit), a.addcmul(b, unit, value=2), a.addcdiv(b, unit)
    ),
    "clamps": lambda a, b: joined(a.clamp(-0.5, 0.5), a.clamp(min=b), a.clamp_max(0), a.round(decimals=1)),
    "choices": lambda a, b, mask: joined(a.where(mask, b), torch.where(mask, 1.0, b), a.masked_fill(mask, -INF)),
    "closeness": lambda odd, whole: joined(odd.isclose(odd + 1e-6), torch.isin(whole, whole[0]), whole.logical_not()),
    "settings": lambda a, row: joined(
        F.gelu(a, approximate="tanh"), F.softplus(a, 2, 1), F.threshold(a, 0.1, 7), F.elu(a, 0.3), F.prelu(a, row)
    ),
    "softmax": lambda cube: joined(
        cube.softmax(1), cube.log_softmax(-1), F.softmin(cube, 0), F.dropout(cube, 0.5, False)
    ),
}


def assigned(a, row):
    y = a.clone()
    column, flat = y[:, 1], y.view(-1)
    y[0] = row
    y[1:, ::2] += 10
    y.t()[3].zero_()
    column.mul_(2)
    y.diagonal().fill_(-1)
    return y, column, flat


def copied_or_not(a):
    y = a.clone()
    view, copy, dense = y.reshape(4, 3), y.t().reshape(-1), y.t().contiguous()
    first, second = y.chunk(2, 1)
    second.relu_()
    y.unsqueeze_(0).add_(1)
    return view, copy, dense, first, y


def assigned_by_index(cube, index, mask):
    y = cube.clone()
    y[:, mask] = 0.5
    y[1, index[0, :2]] = torch.ones(4)
    y[:, :, index[1, 2:]] *= 3
    hits = mask.clone()
    hits |= mask.flip(0)
    return y, hits


MOVEMENT = {
    "assigned": assigned,
    "copied_or_not": copied_or_not,
    "assigned_by_index": assigned_by_index,
    "reshapes": lambda cube: (cube.view(-1, 2), cube.flatten(1), cube.unflatten(2, (2, -1)), cube[:1, None].squeeze()),
    "orders": lambda cube, a: (cube.permute(2, 0, 1), cube.mT, a.T, cube.movedim((0, 1), (2, 0)), cube.swapaxes(0, 2)),
    "stretched": lambda row, a: (
        row.expand(2, -1),
        *torch.broadcast_tensors(row, a),
        *torch.meshgrid(row, a[:, 0], indexing="xy"),
    ),
    "slices": lambda cube: (
        cube[-1, 1:, ::3],
        cube[:, 5:],
        cube.narrow(2, -3, 2),
        cube.unfold(2, 2, 2),
        cube.diagonal(1, 1, 2),
    ),
    "splits": lambda a: (
        *a.split(3, 1),
        *a.split([1, 2]),
        *a.tensor_split(3, 1),
        *a.tensor_split([1], 0),
        *a.unbind(0),
    ),
    "diagonals": lambda a, row: (torch.diag(row, 1), torch.diag(a, -1), a.diag_embed(), a.tril(-1), a.triu(1)),
    "strided": lambda a: (
        a.as_strided((2, 3), (1, 2), 1),
        a.view(torch.int32),
        a.slice_scatter(a[:1], 0, 2),
        a.select_scatter(a[0], 0, 1),
    ),
    "joins": lambda a, b, row, whole: (
        torch.cat([a, torch.empty(0), whole], 1),
        torch.stack([a, b], -1),
        torch.vstack([a, row]),
        torch.hstack([a, b]),
    ),
    "pads": lambda image: [F.pad(image, (2, -1, -5, 3), mode) for mode in ("constant", "reflect", "replicate")],
    "more_pads": lambda image: (F.pad(image, (2, 1, 0, 3), "circular"), F.pad(image, (0, 0, 1, 1, 2, 0), value=3.0)),
    "turns": lambda cube: joined(cube.flip(0, 2), cube.roll(5), cube.roll((1, -1), (1, 2)), cube.fliplr()),
    "repeats": lambda a, index: (
        a.repeat(2, 1, 2),
        a.tile(2),
        a.repeat_interleave(2, 0),
        a.repeat_interleave(index[0], 1),
    ),
    "shuffles": lambda image: (
        F.pixel_shuffle(image, 2),
        F.pixel_unshuffle(image[..., :6, :], 3),
        F.channel_shuffle(image, 2),
    ),
    "subscripts": lambda image, index: (
        image[:, index],
        image[:, index, -index],
        image[index % 2, :, index],
        image[..., [-1, 0]],
    ),
    "masks": lambda cube, mask, a: (
        cube[:, mask],
        a.masked_select(mask),
        mask.nonzero(),
        *torch.where(mask),
        a[0].masked_scatter(mask, cube),
    ),
    "gathers": lambda a, index: (
        a.gather(0, index),
        a.index_select(1, index[0]),
        a.take(index),
        a.take_along_dim(index[:1], 1),
        F.embedding(index, a),
        F.one_hot(index, 4),
    ),
    "bags": lambda a, index: [
        F.embedding_bag(index.view(-1), a, torch.tensor([0, 3, 3]), mode=mode) for mode in ("sum", "mean", "max")
    ],
    "scatters": lambda a, b, index: joined(
        a.scatter(0, index[:1], b),
        a.scatter(1, index[:, :1], 2.0),
        a.scatter_add(0, index, b),
        *(
            a.scatter_reduce(0, index, b, kind, include_self=own)
            for kind in ("amax", "mean", "prod")
            for own in (True, False)
        ),
    ),
    "by_rows": lambda a, b, index: joined(
        a.index_add(1, index[0], b, alpha=2),
        a.index_copy(0, index[0, :3], b),
        a.index_fill(1, index[0, :2], 9),
        a.index_put((index[0], index[1]), b[0], accumulate=True),
    ),
    "sorts": lambda a, whole: (
        *a.topk(2, 0, largest=False),
        *a.sort(descending=True),
        whole.argsort(stable=True),
        *whole.unique(return_inverse=True, return_counts=True),
        *(whole > 0).long().unique_consecutive(return_inverse=True, return_counts=True),
        torch.cat([a[:1], a]).unique_consecutive(dim=0),
    ),
    "searches": lambda whole: [
        torch.bucketize(whole, torch.tensor([-2, 1, 1, 7]), right=right) for right in (False, True)
    ],
    "sources": lambda a: (
        torch.arange(5, -4, -2),
        torch.arange(0.5, 2, 0.4),
        torch.linspace(-1, 2, 5),
        torch.eye(2, 3),
        torch.hann_window(6),
        a.new_full((2,), 3),
        torch.ones_like(a, dtype=torch.int32),
        torch.full((2,), True),
        torch.hamming_window(5, False),
    ),
}

REDUCTIONS = {
    **each(
        "sum prod mean amax amin argmax argmin var std logsumexp cumsum cumprod logcumsumexp",
        lambda f: lambda cube: f(cube, 1),
    ),
    "whole": lambda cube: (cube.sum(), cube.max(), cube.argmin(), cube.std(), cube.norm(), cube.argmax(keepdim=True)),
    "kept": lambda cube: (
        cube.mean((0, -1), keepdim=True),
        *cube.max(2, keepdim=True),
        *torch.var_mean(cube, 0, correction=0),
        *cube.aminmax(dim=1),
    ),
    "counts": lambda mask, whole: (
        mask.sum(1),
        mask.any(1),
        mask.all(),
        mask.any(()),
        whole.count_nonzero(0),
        mask.cumsum(1),
        whole.diff(2, prepend=whole),
    ),
    "norms": lambda a: joined(
        *(torch.linalg.vector_norm(a, p, 1) for p in (0, 1, 3, INF, -INF)), torch.linalg.norm(a, dim=1)
    ),
    "distances": lambda a, b: (F.normalize(a), F.cosine_similarity(a, b), F.pairwise_distance(a, b), torch.cdist(a, b)),
    "products": lambda a, b, row, cube: (
        cube @ b.T,
        a.mv(row),
        row.dot(row),
        row.outer(row),
        torch.addmm(row[:3], a, b.T, beta=2, alpha=3),
    ),
    "contractions": lambda a, cube: (
        torch.einsum("bij,ij->bi", cube, a),
        torch.tensordot(cube, a, ([2], [1])),
        torch.baddbmm(a[:, :3], cube, cube.mT),
    ),
    "attention": lambda cube, mask: [
        F.scaled_dot_product_attention(cube, cube * 2, cube + 1, **settings)
        for settings in ({"is_causal": True}, {"attn_mask": mask[:, :3]}, {"scale": 0.3, "attn_mask": cube[..., :3]})
    ],
    "shared_heads": lambda image: F.scaled_dot_product_attention(image, image[:, :2], image[:, 2:], enable_gqa=True),
}


def randomised(module):
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point() and tensor.dim() == 1:
            tensor.data.uniform_(0.2, 1)
    return module


def on_image(module):
    return randomised(module), lambda layer, image: layer(image)


def on_cube(module):
    return randomised(module), lambda layer, cube: layer(cube)


LAYERS = {
    "conv": on_image(nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2)),
    "conv_same": on_image(nn.Conv2d(4, 2, 4, padding="same", padding_mode="zeros", bias=False)),
    "conv_unbatched": on_image(nn.Conv3d(2, 2, 2)),
    "conv_transposed": on_cube(nn.ConvTranspose1d(3, 2, 3, 2, 1, output_padding=1)),
    "weight_norm": on_cube(
        nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 2, 3, padding=1, padding_mode="reflect"))
    ),
    "max_pool": on_image(nn.MaxPool2d(3, 2, 1, ceil_mode=True, return_indices=True)),
    "unpool": lambda image: F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2, output_size=(7, 6)),
    "average_pools": lambda image: joined(
        *(F.avg_pool2d(image, 3, 2, 1, True, counts) for counts in (True, False)),
        F.avg_pool2d(image, 3, 2, 1, True, True, 5),
    ),
    "adaptive_pools": lambda image: (
        F.adaptive_avg_pool2d(image, (3, 4)),
        F.adaptive_max_pool2d(image, (5, 2)),
        F.adaptive_avg_pool2d(image, (1, 3)),
    ),
    "columns": lambda image: (y := F.unfold(image, 3, 1, 1, 2), F.fold(y, (7, 6), 3, 1, 1, 2)),
    "batch_norm": on_image(nn.BatchNorm2d(4, affine=False)),
    "batch_statistics": on_image(nn.BatchNorm2d(4, track_running_stats=False)),
    "instance_norm": on_image(nn.InstanceNorm2d(4, affine=True)),
    "group_norm": on_image(nn.GroupNorm(2, 4)),
    "layer_norm": on_image(nn.LayerNorm((7, 6))),
    "rms_norm": on_cube(nn.RMSNorm(4)),
    "response_norm": on_image(nn.LocalResponseNorm(3)),
    "bilinear": (nn.Bilinear(4, 4, 2), lambda layer, a, b: layer(a, b)),
    "lstm": on_cube(nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True)),
    "gru": on_cube(nn.GRU(4, 5)),
    "rnn": on_cube(nn.RNN(4, 5, nonlinearity="relu", bias=False)),
    "lstm_cell": (nn.LSTMCell(4, 4), lambda layer, a, b: layer(a, (b, a))),
    "encoder": (
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        lambda layer, cube, mask: layer(cube, src_key_padding_mask=mask[1:, :3]),
    ),
}


def interpolation(**settings):
    return lambda image: F.interpolate(image, **settings)


def detection(image, unit, a):
    boxes = torch.cat([unit[:, :2] * 2, unit[:, 2:] + 4], 1)
    offsets = image[:, :2].repeat(1, 4, 1, 1)[..., :6, :5]
    deformed = vision.deform_conv2d(image, offsets, image[:, :, :2, :2], a[0, :2])
    return vision.nms(boxes, a[:, 0], 0.6), vision.roi_align(image, [boxes, boxes[:1]], 3, 0.5, aligned=True), deformed


RESAMPLING = {
    **{
        f"{mode}_{name}": interpolation(mode=mode, **size)
        for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")
        for name, size in (("sized", {"size": (5, 14)}), ("scaled", {"scale_factor": (1.7, 0.6)}))
    },
    "aligned": lambda image: F.interpolate(image, scale_factor=2, mode="bilinear", align_corners=True),
    "barely": lambda image: [
        F.interpolate(image, scale_factor=1.1, mode=mode) for mode in ("nearest", "bilinear", "bicubic")
    ],
    "smooth": lambda image: [
        F.interpolate(image, (3, 4), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
    ],
    "detection": detection,
    "linear": lambda cube, image: (
        F.interpolate(cube, 9, mode="linear"),
        F.interpolate(image[None], (3, 4, 8), mode="trilinear"),
    ),
    "warped": lambda image, cube: [
        F.grid_sample(image, F.affine_grid(cube[:, :2, :3], (2, 4, 3, 5), aligned), mode, padding, aligned)
        for mode, padding, aligned in (
            ("bilinear", "zeros", False),
            ("nearest", "border", True),
            ("bicubic", "reflection", False),
        )
    ],
}


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("turns", torch.polar(torch.ones(5, 2), torch.randn(5, 2)), persistent=False)

    def forward(self, x):
        pairs = torch.view_as_complex(x.reshape(2, 3, -1, 2))
        return torch.view_as_real(pairs * self.turns[1:4].view(1, 3, 2)).flatten(2)


def filtered(image):
    spectrum = torch.fft.rfft2(image, norm="ortho")
    kept = torch.zeros_like(spectrum)
    kept[..., :2] = spectrum[..., :2].conj()
    kept *= 2
    return torch.fft.irfft2(kept, (7, 6), norm="ortho")


def complex_arithmetic(a, b):
    z, w = torch.complex(a, b), torch.polar(b, a)
    return torch.view_as_real(torch.stack([z / w, 1 + z.exp(), z - a, -z * 2, a.to(z.dtype)])), z.angle(), w.sum(0).imag


COMPLEX = {
    "rotary": on_cube(Rotary()),
    "filtered": filtered,
    "arithmetic": complex_arithmetic,
    "transforms": lambda cube: (torch.fft.fftn(cube, dim=(1, 2)).real, torch.fft.ifft(cube, 5, 1, "forward").abs()),
    "spectrogram": lambda image: torch.stft(
        image.view(2, -1), 16, 5, 12, torch.hann_window(12), return_complex=True
    ).abs(),
}


def square(a):
    return a[:, :3] + 3 * torch.eye(3)


def rebuilt_from_svd(a, full):
    u, values, vh = torch.linalg.svd(a, full_matrices=full)
    count = values.shape[-1]
    return values, u[..., :count] * values[..., None, :] @ vh[..., :count, :], (u.mT @ u) + 1, (vh @ vh.mT) + 1


LINEAR_ALGEBRA = {
    "inverse": lambda a, cube: (torch.linalg.inv(square(a)), torch.linalg.solve(square(a), cube)),
    "determinants": lambda a, cube: (torch.linalg.det(cube[..., :3]), *torch.linalg.slogdet(square(a).flip(0))),
    "lu": lambda cube: (*torch.linalg.lu(cube), *torch.linalg.lu_factor_ex(cube.mT)),
    "cholesky": lambda a, b: torch.cholesky_solve(b, torch.linalg.cholesky(a @ a.T + torch.eye(3), upper=True), True),
    "qr": lambda cube: (*torch.linalg.qr(cube), *torch.linalg.qr(cube.mT, "complete")),
    "svd": lambda cube, a: (*rebuilt_from_svd(cube, True), *rebuilt_from_svd(a.T * torch.tensor([1, 0, 1]), False)),
    "eigh": lambda a: (torch.linalg.eigvalsh(square(a), "U"), torch.linalg.eigh(square(a))[1].abs()),
    "functions": lambda a, cube: (torch.linalg.pinv(cube), torch.linalg.matrix_exp(cube[..., :3] * 3)),
}

STATISTICS = {
    "medians": lambda a, odd, whole: (*a.median(1), *odd.median(1), *odd.nanmedian(0), whole.median(), *a.kthvalue(2)),
    "running": lambda odd, whole: (*odd.cummax(0), *whole.cummin(1)),
    "counts": lambda index, whole, unit: (index.flatten().bincount(unit[:2].flatten()).float(), whole.mode(1)[0]),
    "losses": lambda a, cube, index: (
        F.cross_entropy(a.T, index[0], a[:, 0].abs(), ignore_index=1),
        F.nll_loss(cube, index, reduction="none"),
    ),
    "rank_0": lambda a: (a[0, 0].cumsum(0), *a[0, 0].sort(), a[0, 0].gather(0, torch.tensor(0))),
    "peaks": lambda image: F.adaptive_max_pool2d(image, (3, 4), return_indices=True),
    "padded_bags": lambda a, index: F.embedding_bag(index, a, padding_idx=-1),
    "no_difference": lambda a: a.diff(0, prepend=a),
}

GROUPS = {
    "linear_algebra": LINEAR_ALGEBRA,
    "statistics": STATISTICS,
    "complex": COMPLEX,
    "elementwise": ELEMENTWISE,
    "movement": MOVEMENT,
    "reductions": REDUCTIONS,
    "layers": LAYERS,
    "resampling": RESAMPLING,
}


@pytest.mark.parametrize("group", GROUPS)
def test_operators(group):
    check_cases(GROUPS[group], INPUTS, opt_level=0)


@pytest.mark.slow
@pytest.mark.parametrize("decompose", [False, True])
@pytest.mark.parametrize("group", GROUPS)
def test_operators_optimised_and_decomposed(group, decompose):
    check_cases(GROUPS[group], INPUTS, decompose=decompose)
