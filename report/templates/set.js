// The table of cases. Filters, order and the open case are all kept in the URL's fragment.

const PAGE = 200;
const data = JSON.parse(document.getElementById("data").textContent);
const [form, table, dialog, more] = ["filters", "table", "case", "more"].map((id) => document.getElementById(id));
const collator = new Intl.Collator("en", { numeric: true });
let limit = PAGE, drawn = null, opened = null;

for (const item of data.cases) {
  [item.set, item.mode, item.values] = item.id.split("/");
  item.params = new Map(Object.entries(item.params ?? {}));
  item.results ??= [];
  const verdicts = [item, ...item.results].filter(Boolean);
  const said = verdicts.flatMap((verdict) => [verdict.message, verdict.known_bug]);
  item.text = [item.id, ...[...item.params].map((pair) => pair.join("=")), item.grid, item.operators, ...said].join(" ");
}

const distinct = (values) => [...new Set(values)].sort(collator.compare);
const verdictOf = (item, name) => (name === "generator" ? item : item.results[data.backends.indexOf(name)]);
const state = () => new URLSearchParams(location.hash.slice(1));

function fragment(changes) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

function change(changes) {
  history.replaceState(null, "", fragment(changes));
  show();
}

function columns(judges) {
  const names = distinct(data.cases.flatMap((item) => [...item.params.keys()]));
  return [
    ...judges.map((name) => ({ name, verdict: true, value: (item) => verdictOf(item, name)?.outcome ?? "" })),
    ...(data.cases.some((item) => item.grid) ? [{ name: "grid", value: (item) => item.grid ?? "" }] : []),
    { name: "mode", value: (item) => item.mode },
    { name: "values", value: (item) => item.values },
    ...names.map((name) => ({ name, value: (item) => item.params.get(name) ?? "" })),
    { name: "operators", value: (item) => (item.operators ?? []).slice(0, 5).join(" ") },
  ];
}

function keeps(item, judges, filters) {
  const [outcome, mode, text] = ["outcome", "mode", "text"].map((name) => filters.get(name));
  const fits = (verdict) =>
    !outcome ||
    (outcome === "unexpected" && verdict.unexpected) ||
    (outcome === "failing" ? ["bad", "known"].includes(levelOf(verdict)) : verdict.outcome === outcome);
  const verdicts = judges.map((name) => verdictOf(item, name)).filter(Boolean);
  return verdicts.some(fits) && (!mode || item.mode === mode) && holdsEveryWord(item.text, text ?? "");
}

function headCell(column, sort) {
  const order = { [column.name]: "ascending", [`-${column.name}`]: "descending" }[sort];
  const onclick = () => {
    change({ sort: order === "ascending" ? `-${column.name}` : column.name });
    table.querySelector("[aria-sort] button").focus();
  };
  return element("th", { "aria-sort": order }, element("button", { type: "button", onclick }, column.name));
}

function row(item, shown) {
  const cells = shown.map((column) => {
    const verdict = column.verdict && verdictOf(item, column.name);
    return element("td", { class: verdict ? levelOf(verdict) : undefined }, column.value(item));
  });
  const link = element("a", { href: fragment({ case: item.id }), "aria-label": `Open ${item.id}` }, "open");
  return element("tr", { "data-id": item.id }, element("td", {}, link), cells);
}

function drawTable(filters) {
  const everyone = ["generator", ...data.backends];
  const judges = everyone.includes(filters.get("backend")) ? [filters.get("backend")] : everyone;
  const shown = columns(judges), sort = filters.get("sort") ?? "";
  const items = data.cases.filter((item) => keeps(item, judges, filters));
  const by = shown.find((column) => column.name === sort.replace(/^-/, ""));
  const alarming = (item) => judges.some((name) => verdictOf(item, name)?.unexpected);
  const ordered = (a, b) => {
    const [x, y] = [by.value(a), by.value(b)];
    return x && y && isFinite(x - y) && !/x/.test(x + y) ? x - y : collator.compare(x, y);
  };
  items.sort(by ? (a, b) => (sort[0] === "-" ? -1 : 1) * ordered(a, b) : (a, b) => alarming(b) - alarming(a));
  table.tHead.replaceChildren(element("tr", {}, element("th", {}, "Case"), shown.map((c) => headCell(c, sort))));
  table.tBodies[0].replaceChildren(...items.slice(0, limit).map((item) => row(item, shown)));
  more.hidden = items.length <= limit;
  const first = more.hidden ? "" : `, the first ${limit} shown`;
  document.getElementById("shown").value = `${items.length} of ${data.cases.length} cases${first}`;
}

function show() {
  const filters = state();
  for (const field of form.querySelectorAll("[name]")) field.value = filters.get(field.name) ?? "";
  // Opening a case leaves the table alone, so that the focus can return to its link.
  const wanted = `${fragment({ case: "" })} ${limit}`;
  if (wanted !== drawn) drawTable(filters);
  drawn = wanted;
  const item = data.cases.find((each) => each.id === filters.get("case"));
  if (item && item !== opened) {
    const content = caseContent(data, { ...item, params: Object.fromEntries(item.params) }, () => dialog.close());
    dialog.replaceChildren(element("div", {}, content));
    dialog.prepend(dialog.querySelector("button"));
    if (!dialog.open) dialog.showModal();
  } else if (!item && dialog.open) dialog.close();
  opened = item;
}

function offer(name, values) {
  const options = values.map((value) => element("option", { value }, value));
  form.elements[name].append(element("option", { value: "" }, "all"), ...options);
}

const outcomes = data.cases.flatMap((item) => [item, ...item.results].filter(Boolean).map((each) => each.outcome));
offer("outcome", ["unexpected", "failing", ...distinct(outcomes)]);
offer("mode", distinct(data.cases.map((item) => item.mode)));
offer("backend", ["generator", ...data.backends]);
form.oninput = (event) => change({ [event.target.name]: event.target.value });
form.onsubmit = (event) => event.preventDefault();
more.onclick = () => ((limit += 5 * PAGE), show());
dialog.onclose = () => dialog.open || change({ case: "" });
dialog.onclick = (event) => event.target === dialog && event.offsetX < 0 && dialog.close();
// A page that was taken out of its zip has no overview beside it.
document.getElementById("up").hidden = !/\/sets\/[^/]+$/.test(location.pathname);
addEventListener("hashchange", show);
show();
if (state().size && !state().has("case")) document.getElementById("cases").scrollIntoView();
