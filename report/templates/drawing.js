// The operator graph, and the plot of error against bound.

const CHARACTER = 7, LINE = 16, GAP = 26;

function graphNodes(graph) {
  const nodes = [], makers = new Map();
  function add(title, lines, reads, writes, port) {
    const sources = reads.map((index) => makers.get(index)).filter(Boolean);
    const level = Math.max(port ? -1 : 0, ...sources.map((source) => source.level)) + 1;
    const width = 20 + CHARACTER * Math.max(title.length, ...lines.map((line) => line.length));
    const node = { title, lines, sources, level, width, height: 12 + LINE * (lines.length + 1), port };
    writes.forEach((index) => makers.set(index, node));
    nodes.push(node);
  }
  for (const [name, index] of Object.entries(graph.inputs)) {
    add(`input ${name}`, [graph.tensors[index]], [], [index], true);
  }
  for (const [title, inputs, outputs] of graph.operators) {
    const constants = inputs.map((index) => graph.tensors[index]).filter((text) => text?.[0] === "=");
    const lines = [
      ...constants.map((text) => `constant ${text.slice(1)}`),
      ...outputs.map((index) => `\u2192 ${graph.tensors[index]}`),
    ];
    add(title, lines, inputs, outputs, false);
  }
  for (const [name, index] of Object.entries(graph.outputs)) {
    if (makers.has(index)) add(`output ${name}`, [], [index], [], true);
  }
  return nodes;
}

function drawGraph(graph) {
  const nodes = graphNodes(graph);
  const rows = [...new Set(nodes.map((node) => node.level))]
    .sort((a, b) => a - b)
    .map((level) => nodes.filter((node) => node.level === level));
  const widthOf = (row) => row.reduce((sum, node) => sum + node.width + GAP, GAP);
  const width = Math.max(...rows.map(widthOf)) + 2 * GAP;
  let y = 12;
  for (const row of rows) {
    let x = (width - widthOf(row)) / 2 + GAP;
    for (const node of row) {
      Object.assign(node, { x, y });
      x += node.width + GAP;
    }
    y += Math.max(...row.map((node) => node.height)) + GAP;
  }
  const edges = nodes.flatMap((node) =>
    node.sources.map((source) => {
      const [x1, y1] = [source.x + source.width / 2, source.y + source.height];
      const [x2, y2] = [node.x + node.width / 2, node.y];
      // An edge that skips a row goes round it.
      const [bend1, bend2] = node.level - source.level > 1 ? [width * 1.12, width * 1.12] : [x1, x2];
      const d = `M${x1},${y1} C${bend1},${y1 + 16} ${bend2},${y2 - 16} ${x2},${y2}`;
      return element("path", { class: "edge", d });
    }),
  );
  const boxes = nodes.map(({ x, y, width, height, port, title, lines }) => [
    element("rect", { class: port ? "port" : "node", x, y, width, height, rx: port ? 14 : 5 }),
    [title, ...lines].map((text, row) =>
      element("text", { class: row ? "" : "title", x: x + 10, y: y + 18 + LINE * row }, text),
    ),
  ]);
  const label = `Operators: ${graph.operators.map(([title]) => title).join(", ")}`;
  return element("svg", { width, height: y - 14, role: "img", "aria-label": label }, edges, boxes);
}

// Each ratio is the largest error over its bound in a run of elements; null is infinite.
// Places are percentages, so the plot fits any width and its text keeps its size.
function drawErrors({ ratios, size }) {
  const finite = ratios.filter((ratio) => ratio !== null);
  const [low, high] = [-2, Math.max(1, Math.ceil(Math.log10(Math.max(1, ...finite))))];
  const yOf = (power) => `${100 - (85 * (Math.max(power, low) - low)) / (high - low)}%`;
  const rule = (y, text, kind) => [
    element("line", { class: kind, x2: "100%", y1: y, y2: y }),
    element("text", { class: "note", x: -6, y, dy: 4, "text-anchor": "end" }, text),
  ];
  const marks = ratios.map((ratio, position) => {
    const x = `${(100 * (position + 0.5)) / ratios.length}%`;
    const y = ratio === null ? 0 : yOf(Math.log10(ratio));
    return ratio !== null && ratio <= 1
      ? element("circle", { class: "within", cx: x, cy: y, r: 2.6 })
      : element("text", { class: "beyond", x, y }, "\u00d7");
  });
  const plot = element(
    "svg",
    { class: "plot", height: 150, role: "img", "aria-label": "Error over bound" },
    rule(0, "infinite", "grid"),
    rule(yOf(high), `1e${high} \u00d7`, "grid"),
    rule(yOf(0), "bound", "limit"),
    high < 12 && rule("100%", "\u2264 1%", "axis"),
    marks,
  );
  const caption = `elements 0 to ${size - 1}; \u00d7 is beyond the bound`;
  return element("div", { class: "figure" }, plot, element("p", { class: "faint" }, caption));
}
