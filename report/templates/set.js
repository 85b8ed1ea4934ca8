// A set's cases. The open one is in the URL's fragment too.

const dialog = document.getElementById("case"), gone = document.getElementById("gone");
let opened = null;

for (const item of data.cases) {
  item.params = new Map(Object.entries(item.params ?? {}));
  item.operators ??= [];
}

// `like` names a case, and keeps those that have its cause on the chosen back end.
const causes = data.causes.map(({ backend, cases }) => ({ backend, ids: new Set(cases.map((i) => data.cases[i].id)) }));

function hasCause(item, filters) {
  const [like, backend] = [filters.get("like"), filters.get("backend")];
  const isIt = (cause) => (!backend || cause.backend === backend) && cause.ids.has(like);
  return !like || causes.some((cause) => isIt(cause) && cause.ids.has(item.id));
}

function showCase(filters, change) {
  const like = document.getElementById("like");
  like.hidden = !filters.get("like");
  like.onclick = () => change({ like: "" });
  const id = filters.get("case"), item = data.cases.find((each) => each.id === id);
  gone.hidden = !id || Boolean(item);
  if (!gone.hidden) {
    gone.textContent = `This report has no case ${id}. The set may have changed since the link was made.`;
    gone.scrollIntoView();
  }
  if (item && item !== opened) {
    const first = filters.get("on") || filters.get("backend");
    const content = caseContent(data, { ...item, params: Object.fromEntries(item.params) }, first, () => dialog.close());
    dialog.replaceChildren(element("div", {}, content));
    dialog.prepend(dialog.querySelector("button"));
    if (!dialog.open) dialog.showModal();
  } else if (!item && dialog.open) dialog.close();
  opened = item;
  // Closing takes back the step that opening added, so Back then leaves the page.
  dialog.onclose = () => {
    if (dialog.open || !opened) return;
    const fromList = filters.has("listed") && history.length > 1; // on a page of several sets
    history.state?.openedHere || fromList ? history.back() : change(NO_CASE);
  };
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  const target = new URLSearchParams(link?.hash.slice(1)), id = target.get("case");
  if (!id || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState({ ...history.state, openedHere: true }, "", fragment({ case: id, on: target.get("on") }));
  dispatchEvent(new Event("hashchange"));
});
dialog.addEventListener("click", (event) => {
  if (event.target === dialog && event.offsetX < 0) dialog.close(); // the backdrop
});
// A page that was taken out of its zip has no overview beside it.
document.getElementById("up").hidden = !/\/sets\/[^/]+$/.test(location.pathname);

offer("operator", distinct(data.cases.flatMap((item) => item.operators)));
startTable({
  columns: [
    ...(data.cases.some((item) => item.grid) ? [{ name: "grid", value: (item) => item.grid ?? "" }] : []),
    { name: "mode", value: (item) => item.mode },
    { name: "values", value: (item) => item.values },
    ...distinct(data.cases.flatMap((item) => [...item.params.keys()])).map((name) => ({
      name,
      value: (item) => item.params.get(name) ?? "",
    })),
    { name: "operators", value: (item) => item.operators.slice(0, 5).join(" ") },
  ],
  link: (item) => fragment({ case: item.id }),
  words: (item) => [[...item.params].map((pair) => pair.join("=")), item.grid, item.weak ? "weak" : ""],
  keeps: hasCause,
  after: showCase,
});
