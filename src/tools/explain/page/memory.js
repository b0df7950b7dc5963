/* The memory plan: a box per tensor, as wide as its lifetime and as high as its size, at its workspace offset. */

const CHART = { width: 960, left: 84, right: 950, top: 12 };

/* A tick is [position, label]. */
function chart(height, xTicks, yTicks, marks) {
  const bottom = height - 24;
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${CHART.width} ${height}` },
    yTicks.map(([y, label]) => [
      svg("line", { x1: CHART.left, x2: CHART.right, y1: y, y2: y }),
      svg("text", { x: CHART.left - 8, y: y + 4, "text-anchor": "end" }, label),
    ]),
    xTicks.map(([x, label]) => [
      svg("line", { x1: x, x2: x, y1: CHART.top, y2: bottom + 4 }),
      svg("text", { x, y: bottom + 18, "text-anchor": "middle" }, label),
    ]),
    marks,
  );
}

/* Ticks from 0 to `limit`. They are a power of `base` apart, and make at most ten intervals. */
function ticksUpTo(limit, base) {
  const step = base ** Math.max(0, Math.ceil(Math.log(limit / 10) / Math.log(base)));
  return Array.from({ length: Math.floor(limit / step) + 1 }, (_, i) => i * step);
}

/* Buffers with dynamic shapes are drawn above the rest, at a typical size. Returns the total height. */
function stackSlots(tensors) {
  const sizes = [];
  for (const { slot, bytes } of tensors) if (slot !== undefined) sizes[slot] = Math.max(sizes[slot] ?? 0, bytes);
  let top = facts.fixedBytes;
  const offsets = sizes.map((size) => (top += size) - size);
  for (const tensor of tensors) tensor.offset ??= offsets[tensor.slot];
  return top;
}

/* Time advances whenever a tensor is made or last read. Returns the bytes that are live at each such moment. */
function liveBytes(tensors) {
  const moments = [...new Set(tensors.flatMap(({ first, last }) => [first, last]))].sort((a, b) => a - b);
  const ranks = new Map(moments.map((moment, rank) => [moment, rank]));
  const changes = new Array(moments.length + 1).fill(0);
  for (const tensor of tensors) {
    changes[(tensor.begin = ranks.get(tensor.first))] += tensor.bytes;
    changes[(tensor.end = ranks.get(tensor.last) + 1)] -= tensor.bytes;
  }
  let live = 0;
  return changes.slice(0, -1).map((change) => (live += change));
}

function memoryChart(tensors, live, top) {
  const height = 420, bottom = height - 24;
  const x = (time) => CHART.left + (time / live.length) * (CHART.right - CHART.left);
  const y = (bytes) => bottom - (bytes / top) * (bottom - CHART.top);
  const owned = tensors.filter((tensor) => "kernel" in tensor);
  const boxes = owned.map(({ kernel, begin, end, offset, bytes, type }) => {
    const box = { x: x(begin), width: x(end) - x(begin), y: y(offset + bytes), height: y(0) - y(bytes) };
    const label = svg("title", {}, `${kernels[kernel].name}\n${type}, ${bytesText(bytes)}`);
    return svg("rect", { ...box, class: `mark ${kernels[kernel].family}` }, label);
  });
  follow(boxes, owned.map((tensor) => kernels[tensor.kernel]));
  const points = live.map((bytes, time) => `${x(time)},${y(bytes)} ${x(time + 1)},${y(bytes)}`).join(" ");
  return chart(
    height,
    ticksUpTo(live.length, 2).map((time) => [x(time), time]),
    ticksUpTo(top, 2).map((bytes) => [y(bytes), bytesText(bytes)]),
    [...boxes, svg("polyline", { points })],
  );
}

function memoryView() {
  const tensors = facts.memory.filter((tensor) => tensor.bytes > 0);
  if (!tensors.length) return pane("Memory plan", "", sheet(html("p", {}, "This model needs no working memory.")));
  const top = stackSlots(tensors), live = liveBytes(tensors), peak = largest(live, (bytes) => bytes);
  const peakTime = live.indexOf(peak);
  const rows = tensors
    .filter(({ begin, end }) => begin <= peakTime && peakTime < end)
    .map(({ kernel, type, bytes }) => ({
      cells: [kernel === undefined ? "a loop" : nodeLink(kernels[kernel]), span("type", type), bytesText(bytes)],
    }));
  const summary =
    `${countText(tensors.length, "tensor")} of ${bytesText(sum(tensors, (tensor) => tensor.bytes))} in all share ` +
    `${bytesText(top)}. Each box is a tensor, from when it is made until it is last read. The line is the sum of ` +
    `those that are live, which peaks at ${bytesText(peak)}.`;
  const caveat = tensors.some((tensor) => "slot" in tensor) && " Dynamic axes are drawn at a typical size.";
  const body = sheet(
    html("p", {}, summary, caveat),
    memoryChart(tensors, live, top),
    section("Live at the peak", table([["made by"], ["type"], ["size", "number"]], rows)),
  );
  return pane("Memory plan", "place in the workspace, over time", body);
}

