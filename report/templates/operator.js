// The cases of every set that hold one operator. Each opens on its set's page.

const pages = new Map(Object.entries(data.pages));
for (const item of data.cases) item.text = item.id;

offer("kernel", distinct(data.cases.flatMap((item) => item.kernels)));
offer("models", ["alone"]);
startTable({
  columns: [
    { name: "kernel", value: (item) => item.kernels.join(", ") },
    { name: "set", value: (item) => item.set },
    { name: "mode", value: (item) => item.mode },
    { name: "values", value: (item) => item.values },
    { name: "parameters", value: (item) => item.id.split("/").slice(3).join("/") },
  ],
  link: (item) => `../sets/${pages.get(item.set)}#${new URLSearchParams({ case: item.id, listed: 1 })}`,
  keeps: (item, filters) =>
    (!filters.get("kernel") || item.kernels.includes(filters.get("kernel"))) && (!filters.get("models") || item.alone),
});
