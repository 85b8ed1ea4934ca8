// One case, in a dialog.

const BLAMED = { converter: "the converter", model: "the model, which is illegal", reference: "LiteRT's reference kernels", set: "the op set" };

function shellWord(word) {
  return /^[\w.,/=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function scrolling(label, child) {
  return element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, child);
}

function smallTable(label, kind, heads, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, rows.map((cells) => row("td", cells)));
  return scrolling(label, element("table", { class: kind }, element("thead", {}, row("th", heads)), body));
}

function closeUp(view, [got, wanted]) {
  const inputs = (view.inputs ?? []).map((name) => `input ${name}`);
  const rows = view.worst.map(([index, ...rest], i) => [index, ...(view.at_worst?.[i] ?? []), ...rest]);
  const heads = [`Worst of ${view.output}`, ...inputs, got, wanted, "error", "bound"];
  return [smallTable("Worst elements", "numbers", heads, rows), drawErrors(view)];
}

function knownBug(lead, name) {
  const { cause, link } = data.bugs[name] ?? {};
  const report = link && element("a", { href: link, rel: "noreferrer" }, "Bug report");
  return element("p", {}, lead, element("b", {}, name), ". ", cause, " ", report);
}

function verdictSection(title, verdict, columns, command, lead) {
  const notes = [
    verdict.blame && `At fault: ${verdict.blame === "backend" ? title : (BLAMED[verdict.blame] ?? verdict.blame)}.`,
    verdict.delegation && `Delegated: ${verdict.delegation}.`,
    verdict.fails_on_host && "The CPU kernels fail in the same way without the delegate.",
    verdict.alone && verdict.alone !== verdict.outcome && `Alone in a fresh process, its outcome is ${verdict.alone}.`,
    verdict.needs && `It fails again after ${verdict.needs}: look there first.`,
    verdict.reference_bug && `It repeats a bug of LiteRT's reference kernels: ${verdict.reference_bug}.`,
    verdict.reference &&
      (verdict.reference === "pass" ? "The reference kernels pass it." : "The reference kernels fail it too."),
    verdict.unstable && `These outputs changed between runs: ${verdict.unstable}.`,
    verdict.rewritten && "The converter rewrote it.",
    verdict.checked && `Checked: ${verdict.checked} of the elements. The intervals of the rest are too wide to judge by.`,
    verdict.weak && (verdict.params?.layer === "all" && verdict.measure ? "Each layer is judged on the back end's own operands." : "Weak: an output of zeros would pass."),
    ...Object.entries(verdict.figures ?? {})
      .filter(([name]) => !name.startsWith("error of"))
      .map(([name, value]) => `${name}: ${value < 1e30 ? value : "infinite"}.`),
  ].filter(Boolean);
  const outcome = verdict.outcome + (verdict.stage ? ` (${verdict.stage})` : "");
  return [
    element("h3", {}, `${title}: `, element("span", { class: levelOf(verdict) }, outcome)),
    notes.length > 0 && element("p", { class: "faint" }, notes.join(" ")),
    verdict.known_bug && knownBug("Known bug: ", verdict.known_bug),
    verdict.resembles && knownBug("It looks like the known bug ", verdict.resembles),
    verdict.message && element("pre", {}, [verdict.message, ...(verdict.more ?? [])].join("\n")),
    (verdict.close_ups ?? []).map((view) => closeUp(view, columns)),
    verdict.inputs && smallTable("Inputs", "inputs", ["Input", "type and shape", "first values"], verdict.inputs),
    verdict.log && element("details", {}, element("summary", {}, "Log"), element("pre", {}, verdict.log)),
    command && element("p", { class: "faint" }, lead),
    command && withCopyButton(element("pre", { class: "command" }, command)),
  ];
}

function remakeCommand(remake, item) {
  const byRepro = remake?.name === "repro";
  // `repro` takes only a case that fails as it is made, and a user's own model is in no set.
  if (!remake || item.measure || (byRepro && !["bad", "known"].includes(levelOf(item)))) return "";
  const chosen = byRepro ? [item.id] : [item.set, "--only", item.id];
  return ["opgrid", remake.name, ...chosen, ...remake.options, "--out", byRepro ? "repro" : "case"].map(shellWord).join(" ");
}

// `first` names the back end whose verdict leads.
function caseContent(data, item, first, close) {
  const graph = data.graphs[item.graph];
  const toRemake = `To make it again${data.remake?.ops ? ", in the folder of its op file" : ""}:`;
  const toRepeat = "To repeat it, in the folder where it was run:";
  const generated = verdictSection("Generated", item, ["reference kernels", "the framework"], remakeCommand(data.remake, item), toRemake);
  const verdicts = [
    ["generator", item, generated],
    ...data.backends.flatMap((name, column) => {
      const result = item.results[column];
      return result ? [[name, result, verdictSection(name, result, ["got", "wanted"], result.repeat, toRepeat)]] : [];
    }),
  ];
  const rank = ([name, verdict]) => (name === first ? -1 : ["bad", "known", "good", "none"].indexOf(levelOf(verdict)));
  verdicts.sort((a, b) => rank(a) - rank(b));
  const undrawn = graph && [
    graph.hidden && `${graph.hidden} more operators are not drawn.`,
    graph.subgraphs && `${graph.subgraphs} more subgraphs are not drawn.`,
  ].filter(Boolean);
  return [
    element("button", { type: "button", onclick: close }, "Close"),
    element("h2", { id: "case-title" }, item.id),
    element("p", { class: "faint" }, Object.entries(item.params).map((pair) => pair.join(" ")).join(" \u00b7 ")),
    graph && scrolling("Operator graph", drawGraph(graph)),
    graph && element("p", { class: "faint" }, undrawn.join(" ")),
    verdicts.map(([, , section]) => section),
  ];
}
