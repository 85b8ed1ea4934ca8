// A table of cases. Its filters, order and length are kept in the URL's fragment.

const PAGE = 200;
const NO_CASE = { case: "", on: "", listed: "" };
const FINE = ["ok", "pass", "compiled"];
const NEUTRAL = ["unverified", "not_emitted", "unconvertible", "unsupported", "not_delegated", "skipped", "partly", "refused"];
// What the outcome filter offers beside the outcomes themselves.
const KINDS = {
  unexpected: (verdict) => verdict.unexpected,
  excused: (verdict) => levelOf(verdict) === "known",
  failing: (verdict) => ["bad", "known"].includes(levelOf(verdict)),
  "known bug": (verdict) => verdict.standing === "known bug",
  "as the reference": (verdict) => verdict.standing === "as the reference",
  baseline: (verdict) => verdict.standing === "baseline",
  nonfinite: (verdict) => verdict.standing === "nonfinite",
  "partly delegated": (verdict) => verdict.outcome === "pass" && verdict.delegation === "part",
};
const LABELS = { alone: "with this operator alone" };

const data = JSON.parse(document.getElementById("data").textContent);
const [form, table, more] = ["filters", "table", "more"].map((id) => document.getElementById(id));
const collator = new Intl.Collator("en", { numeric: true });

for (const item of data.cases) {
  [item.set, item.mode, item.values] = item.id.split("/");
  item.results ??= [];
}

const distinct = (values) => [...new Set(values)].sort(collator.compare);
const verdictsOf = (item) => [item, ...item.results].filter(Boolean);
const verdictOf = (item, name) => (name === "generator" ? item : item.results[data.backends.indexOf(name)]);
const state = () => new URLSearchParams(location.hash.slice(1));

function levelOf(verdict) {
  if (verdict.unexpected) return "bad";
  if (FINE.includes(verdict.outcome)) return "good";
  return NEUTRAL.includes(verdict.outcome) ? "none" : "known";
}

function fragment(changes) {
  const next = state();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

function offer(name, values) {
  const options = values.map((value) => element("option", { value }, LABELS[value] ?? value));
  form.elements[name].append(element("option", { value: "" }, "all"), ...options);
}

// A page gives its own `columns`, a `link` for a case, further `words` that find one, what else it
// `keeps`, and what it does `after`.
function startTable(page) {
  let drawn = null;

  function change(changes) {
    history.replaceState({ ...history.state, place: null }, "", fragment(changes));
    show();
  }

  function textOf(item) {
    const said = verdictsOf(item).flatMap((verdict) => [verdict.message, verdict.known_bug]);
    return [item.id, item.operators, item.types, page.words(item), said].flat(2).join(" ");
  }

  function kept(judges, filters) {
    const [outcome, mode, operator, text] = ["outcome", "mode", "operator", "text"].map((name) => filters.get(name));
    const fits = Object.hasOwn(KINDS, outcome) ? KINDS[outcome] : (each) => !outcome || each.outcome === outcome;
    const holdsText = finder(text ?? "");
    return data.cases.filter(
      (item) =>
        judges.map((name) => verdictOf(item, name)).some((verdict) => verdict && fits(verdict)) &&
        (!mode || item.mode === mode) &&
        (!operator || item.operators.includes(operator)) &&
        page.keeps(item, filters) &&
        (!text || holdsText((item.text ??= textOf(item)))),
    );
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
    const link = element("a", { href: page.link(item), "aria-label": `Open ${item.id}` }, "open");
    return element("tr", { "data-id": item.id }, element("th", { scope: "row" }, link), cells);
  }

  function draw(filters) {
    const everyone = [...data.backends, "generator"];
    const judges = everyone.includes(filters.get("backend")) ? [filters.get("backend")] : everyone;
    const verdicts = judges.map((name) => ({ name, verdict: true, value: (item) => verdictOf(item, name)?.outcome ?? "" }));
    const shown = [...verdicts, ...page.columns], sort = filters.get("sort") ?? "";
    const items = kept(judges, filters);
    const by = shown.find((column) => column.name === sort.replace(/^-/, ""));
    const alarming = (item) => judges.some((name) => verdictOf(item, name)?.unexpected);
    const ordered = (a, b) => {
      const [x, y] = [by.value(a), by.value(b)];
      return x && y && isFinite(x - y) && !/x/.test(x + y) ? x - y : collator.compare(x, y);
    };
    items.sort(by ? (a, b) => (sort[0] === "-" ? -1 : 1) * ordered(a, b) : (a, b) => alarming(b) - alarming(a));
    const limit = Math.max(Number(filters.get("rows")) || 0, PAGE);
    table.tHead.replaceChildren(element("tr", {}, element("th", {}, "Case"), shown.map((c) => headCell(c, sort))));
    table.tBodies[0].replaceChildren(...items.slice(0, limit).map((item) => row(item, shown)));
    more.hidden = items.length <= limit;
    more.onclick = () => change({ rows: limit + 5 * PAGE });
    document.getElementById("empty").hidden = items.length > 0;
    const first = more.hidden ? "" : `, the first ${limit} shown`;
    document.getElementById("shown").value = `${items.length.toLocaleString("en")} of ${data.cases.length.toLocaleString("en")} cases${first}`;
  }

  function show() {
    const filters = state();
    for (const field of form.querySelectorAll("[name]")) field.value = filters.get(field.name) ?? "";
    // Opening a case leaves the table alone, so that the focus can return to its link.
    const wanted = fragment(NO_CASE);
    if (wanted !== drawn) draw(filters);
    drawn = wanted;
    page.after?.(filters, change);
  }

  function showCases() {
    show();
    if (state().size && !state().has("case") && !history.state?.place) document.getElementById("cases").scrollIntoView();
  }

  const verdicts = data.cases.flatMap(verdictsOf);
  const kinds = Object.keys(KINDS).filter((kind, i) => i < 3 || (data.backends.length && verdicts.some(KINDS[kind])));
  offer("outcome", [...kinds, ...distinct(verdicts.map((each) => each.outcome))]);
  offer("mode", distinct(data.cases.map((item) => item.mode)));
  offer("backend", [...data.backends, "generator"]);
  form.oninput = (event) => change({ [event.target.name]: event.target.value });
  form.onsubmit = (event) => event.preventDefault();
  addEventListener("hashchange", () => (fragment(NO_CASE) === drawn ? show() : showCases()));
  showCases();
}
