/* Puts the page together: the figures, the tabs and the search. An address may end in #view=memory&search=conv1. */

function showFigures() {
  const flops = sum(launched, (kernel) => kernel.flops);
  const figures = errors.length
    ? [["status", span("op failed", "rejected")]]
    : [
        ["target", span("", `${facts.target}, -O${facts.level}`)],
        ["layers \u2192 kernels", `${facts.layers.length} \u2192 ${launched.length}`],
        flops && ["arithmetic", amountText(flops, "FLOP")],
        ["weights", bytesText(facts.weightBytes)],
        facts.memory.every((tensor) => !("slot" in tensor)) && ["workspace", bytesText(facts.fixedBytes)],
        profile && ["one run", secondsText(totalSeconds)],
      ];
  for (const [name, value] of figures.filter(Boolean))
    byId("figures").append(html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  byId("figures").title = `Tenon ${facts.version}: ${facts.stages.join(", ")}`;
  byId("model").textContent = facts.model;
  document.title = `${facts.model} \u2013 Tenon`;
}

/* A view is built when it is first shown. */
const views = [
  { name: "graph", title: "Graph", build: graphView },
  !errors.length && { name: "memory", title: "Memory", build: memoryView },
  profile && { name: "profile", title: "Profile", build: profileView },
].filter(Boolean);

function showView(shown) {
  shown.element ??= byId("views").appendChild(html("div", { class: "view" }, shown.build()));
  for (const view of views) {
    view.tab.setAttribute("aria-selected", view === shown);
    if (view.element) view.element.hidden = view !== shown;
  }
  notify();
}

let openedBySearch = [];

/* Goes to the first match, or with `by` to the next or the previous one. The folds that the last match opened close
 * again, or each letter typed would leave more of them open. */
function search(by = 0) {
  state.words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [...after, ...before].filter(isFound);
  const index = by ? (found.indexOf(state.chosen) + by + found.length) % found.length : 0;
  byId("matches").textContent = found.length ? `${index + 1} of ${found.length}` : state.words.length ? "no match" : "";
  if (found[index]) {
    setOpen(openedBySearch, false);
    openedBySearch = uncover((state.chosen = found[index]));
  }
  notify();
}

function start() {
  const address = new URLSearchParams(location.hash.slice(1));
  const box = byId("search");
  showFigures();
  openWrappers(before.filter((layer) => !layer.isConstant && !layer.isInput));
  for (const view of views)
    view.tab = byId("tabs").appendChild(html("button", { role: "tab", onclick: () => showView(view) }, view.title));
  box.addEventListener("input", () => search());
  box.addEventListener("keydown", (event) => event.key === "Enter" && search(event.shiftKey ? -1 : 1));
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === box) return;
    event.preventDefault();
    box.select();
  });
  state.listeners.push(showDetails);
  state.chosen = errors[0]?.node ?? kernels.find((kernel) => kernel.choices?.length > 2) ?? launched[0] ?? null;
  showView(views.find((view) => view.name === address.get("view")) ?? views[0]);
  box.value = address.get("search") ?? "";
  search();
}

start();
