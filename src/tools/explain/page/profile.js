/* The profile: a roofline plot of the kernels, and a list of the slowest. */

const MOST_LISTED = 300;

function powersBetween(low, high) {
  const first = Math.ceil(Math.log10(low));
  return Array.from({ length: Math.floor(Math.log10(high)) - first + 1 }, (_, i) => 10 ** (first + i));
}

function roofline(timed) {
  const height = 280, bottom = height - 24;
  const intensity = (kernel) => kernel.flops / kernel.bytes, speed = (kernel) => kernel.flops / kernel.seconds;
  const ridge = profile.flops / profile.bytes;
  const range = (measure, wanted) => [
    Math.min(wanted / 8, 1 / largest(timed, (kernel) => 1 / measure(kernel))) / 1.5,
    Math.max(wanted, largest(timed, measure)) * 1.8,
  ];
  const [left, right] = range(intensity, ridge), [low, high] = range(speed, profile.flops);
  const x = (value) => CHART.left + (Math.log(value / left) / Math.log(right / left)) * (CHART.right - CHART.left);
  const y = (value) => bottom - (Math.log(value / low) / Math.log(high / low)) * (bottom - CHART.top);
  const longest = largest(timed, (kernel) => kernel.seconds);
  const dots = timed.map((kernel) => {
    const dot = { cx: x(intensity(kernel)), cy: y(speed(kernel)), r: 2 + 7 * Math.sqrt(kernel.seconds / longest) };
    return svg("circle", { ...dot, class: `mark ${kernel.family}` }, svg("title", {}, kernel.name));
  });
  follow(dots, timed);
  const roof = [Math.max(left, low / profile.bytes), ridge, right];
  const points = roof.map((value) => `${x(value)},${y(Math.min(profile.flops, value * profile.bytes))}`).join(" ");
  return chart(
    height,
    powersBetween(left, right).map((value) => [x(value), `${value} FLOP/B`]),
    powersBetween(low, high).map((value) => [y(value), amountText(value, "FLOP/s")]),
    [svg("polyline", { points }), ...dots],
  );
}

function slowestTable(slowest) {
  const rows = slowest.map((kernel) => ({
    cells: [
      [span(`op ${kernel.family}`, kernel.title ?? kernel.op), " ", kernel.name],
      span("faint", kernel.algorithm),
      secondsText(kernel.seconds),
      bar(kernel.seconds / slowest[0].seconds, kernel.family),
      rooflineText(kernel),
      rooflineText(kernel) && kernel.bound,
    ],
    attributes: { class: "pick" },
  }));
  const columns = [["kernel"], ["algorithm"], ["time", "number"], [""], ["of roofline", "number"], ["bound"]];
  const made = table(columns, rows);
  follow([...made.querySelectorAll(".pick")], slowest);
  return made;
}

function profileView() {
  const timed = launched.filter((kernel) => kernel.seconds > 0).sort((a, b) => b.seconds - a.seconds);
  const plotted = timed.filter((kernel) => kernel.flops > 0 && kernel.bytes > 0);
  const hasRoofline = profile.flops > 0; // a GPU's roofline is not measured
  const summary =
    `On ${countText(profile.threads, "thread")}, this machine does ${amountText(profile.flops, "FLOP/s")} and reads ` +
    `${amountText(profile.bytes, "B/s")}: that is the roofline. A kernel can exceed it with an algorithm that saves ` +
    "multiplications, or with data that stays in a cache.";
  const body = sheet(
    hasRoofline && html("p", {}, summary),
    hasRoofline && plotted.length > 0 && roofline(plotted),
    section("Slowest first", slowestTable(timed.slice(0, MOST_LISTED))),
  );
  return pane("Profile", `the mean of ${countText(profile.runs, "run")}`, body);
}

