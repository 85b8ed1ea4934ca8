"use strict";

// Children are appended as nodes or as text, never parsed as markup.
function element(tag, attributes = {}, ...children) {
  const svg = ["svg", "g", "path", "rect", "text", "line", "circle"].includes(tag);
  const made = svg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

// A page served over plain http has no clipboard API, but may still copy a selection.
async function copy(node) {
  try {
    await navigator.clipboard.writeText(node.textContent);
    return true;
  } catch {
    getSelection().selectAllChildren(node);
    return document.execCommand("copy");
  }
}

function withCopyButton(pre) {
  const text = element("span", {}, pre.textContent);
  const button = element("button", { type: "button" }, "Copy");
  button.onclick = async () => (button.textContent = (await copy(text)) ? "Copied" : "Selected");
  pre.replaceChildren(button, text);
  return pre;
}

function holdsEveryWord(text, query) {
  const lower = text.toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

document.querySelectorAll("pre.copy").forEach(withCopyButton);

// These filters are kept in the URL's query, which leaves the fragment to the sections' links.
for (const input of document.querySelectorAll("[data-filter]")) {
  const name = input.dataset.filter, section = document.getElementById(name);
  const items = [...section.querySelectorAll("[data-filtered]")];
  function apply() {
    for (const item of items) {
      item.hidden = !holdsEveryWord(`${item.textContent} ${item.dataset.filtered}`, input.value);
    }
    const shown = items.filter((item) => !item.hidden).length;
    const said = shown ? `${shown} of ${items.length}` : "Nothing matches.";
    section.querySelector("output").value = input.value ? said : "";
    if (input.value) section.querySelector("#expected")?.setAttribute("open", "");
  }
  input.autocomplete = "off";
  input.value = new URLSearchParams(location.search).get(name) ?? "";
  if (input.value) apply();
  input.oninput = () => {
    const url = new URL(location);
    input.value ? url.searchParams.set(name, input.value) : url.searchParams.delete(name);
    history.replaceState(history.state, "", url);
    apply();
  };
}

// After Back or a reload, the causes that were open are open again.
const folds = [...document.querySelectorAll("details")];
if (history.state?.open) folds.forEach((fold, i) => (fold.open = history.state.open.includes(i)));
for (const fold of folds) {
  fold.ontoggle = () => {
    const open = folds.flatMap((each, i) => (each.open ? [i] : []));
    history.replaceState({ ...history.state, open }, "");
  };
}

// A sandboxed page has no storage, and then the theme lasts only as long as the page.
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("opgrid-theme", theme);
    return localStorage.getItem("opgrid-theme") ?? "";
  } catch {
    return theme ?? "";
  }
}

const rootStyle = document.documentElement.style;
rootStyle.colorScheme = storedTheme();
document.getElementById("theme").onclick = () => {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  rootStyle.colorScheme = storedTheme((rootStyle.colorScheme || preferred) === "dark" ? "light" : "dark");
};
