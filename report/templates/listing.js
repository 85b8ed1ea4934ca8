// The cases of several sets: all, or those that hold one operator. Each opens on its set's page.

const pages = new Map(Object.entries(data.pages));
for (const verdict of data.verdicts.filter(Boolean)) verdict.unexpected = verdict.standing === "unexpected";
for (const item of data.cases) {
  const [generated, ...results] = item.verdicts.map((number) => data.verdicts[number]);
  Object.assign(item, data.models[item.model], generated, { results });
}

// The message of the chosen back end, or else the first that there is.
function messageOf(item) {
  const chosen = verdictOf(item, state().get("backend"));
  return (chosen ?? [...item.results, item].find((each) => each?.message))?.message ?? "";
}

function linkTo(item) {
  const on = state().get("backend") ?? "";
  return `${pages.get(item.set)}#${new URLSearchParams({ case: item.id, on, listed: 1 })}`;
}

if (data.operator) {
  offer("kernel", distinct(data.cases.flatMap((item) => item.kernels)));
  offer("models", ["alone"]);
} else offer("operator", distinct(data.models.flatMap((model) => model.operators)));

startTable({
  columns: [
    ...(data.operator ? [{ name: "kernel", value: (item) => item.kernels.join(", ") }] : []),
    { name: "set", value: (item) => item.set },
    { name: "mode", value: (item) => item.mode },
    { name: "values", value: (item) => item.values },
    { name: "parameters", value: (item) => item.id.split("/").slice(3).join("/") },
    { name: "message", value: messageOf },
  ],
  link: linkTo,
  words: (item) => [item.defaults, item.kernels],
  keeps: (item, filters) =>
    (!filters.get("kernel") || item.kernels.includes(filters.get("kernel"))) && (!filters.get("models") || item.alone),
});
