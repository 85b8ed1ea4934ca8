// One case, in a dialog.

const BLAMED = { converter: "the converter", model: "the model, which is illegal", reference: "LiteRT's reference kernels", set: "the op set" };

function shellWord(word) {
  return /^[\w.,/=+-]+$/.test(word) && word[0] !== "-" ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function scrolling(label, child) {
  return element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, child);
}

function closeUp(view, [got, wanted]) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const table = element(
    "table",
    { class: "numbers" },
    element("thead", {}, row("th", [`Worst of ${view.output}`, got, wanted, "error", "bound"])),
    element("tbody", {}, view.worst.map((cells) => row("td", cells))),
  );
  return [scrolling("Worst elements", table), drawErrors(view)];
}

function knownBug(lead, name) {
  const { cause, link } = data.bugs[name] ?? {};
  const report = link && element("a", { href: link, rel: "noreferrer" }, "Bug report");
  return element("p", {}, lead, element("b", {}, name), ". ", cause, " ", report);
}

function verdictSection(title, verdict, columns, command) {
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
    verdict.weak && (verdict.params?.layer === "all" && verdict.measure ? "Its error is measured, and any size passes." : "Weak: an output of zeros would pass."),
    ...Object.entries(verdict.figures ?? {})
      .filter(([name]) => !name.startsWith("error of"))
      .map(([name, value]) => `${name}: ${value}.`),
  ].filter(Boolean);
  const outcome = verdict.outcome + (verdict.stage ? ` (${verdict.stage})` : "");
  return [
    element("h3", {}, `${title}: `, element("span", { class: levelOf(verdict) }, outcome)),
    notes.length > 0 && element("p", { class: "faint" }, notes.join(" ")),
    verdict.known_bug && knownBug("Known bug: ", verdict.known_bug),
    verdict.resembles && knownBug("It looks like the known bug ", verdict.resembles),
    verdict.message && element("pre", {}, [verdict.message, ...(verdict.more ?? [])].join("\n")),
    (verdict.close_ups ?? []).map((view) => closeUp(view, columns)),
    verdict.log && element("details", {}, element("summary", {}, "Log"), element("pre", {}, verdict.log)),
    command && element("p", { class: "faint" }, verdict.repeat ? "To repeat it, in the folder where it was run:" : "To make it again:"),
    command && withCopyButton(element("pre", { class: "command" }, command)),
  ];
}

function caseContent(data, item, close) {
  const graph = data.graphs[item.graph];
  const seed = data.seed ? ` --seed ${data.seed}` : "";
  const generate = `opgrid generate ${shellWord(item.set)} --only ${shellWord(item.id)}${seed} --out case`;
  const verdicts = [
    [item, verdictSection("Generated", item, ["reference kernels", "the framework"], !item.measure && generate)],
    ...data.backends.flatMap((name, column) => {
      const result = item.results[column];
      return result ? [[result, verdictSection(name, result, ["got", "wanted"], result.repeat)]] : [];
    }),
  ];
  const order = ["bad", "known", "good", "none"];
  verdicts.sort(([a], [b]) => order.indexOf(levelOf(a)) - order.indexOf(levelOf(b)));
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
    verdicts.map(([, section]) => section),
  ];
}
