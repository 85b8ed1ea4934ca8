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

// Return a test for texts that hold each word of the query as a whole word. A * stands for any part.
function finder(query) {
  const patterns = query.split(/\s+/).filter(Boolean).map((word) => {
    const parts = word.split("*").map((part) => part.replace(/[^\w]/g, "\\$&"));
    const [before, after] = [/^\w/, /\w$/].map((edge) => (edge.test(word) ? "\\b" : ""));
    return new RegExp(before + parts.join("\\S*") + after, "i");
  });
  return (text) => patterns.every((pattern) => pattern.test(text));
}

// Unlike `textContent`, this keeps the words of neighbouring cells apart.
function wordsIn(node) {
  return node.nodeType === Node.TEXT_NODE ? node.data : [...node.childNodes].map(wordsIn).join(" ");
}

document.querySelectorAll("pre.copy").forEach(withCopyButton);

// These filters are kept in the URL's query, which leaves the fragment to the sections' links.
for (const input of document.querySelectorAll("[data-filter]")) {
  const name = input.dataset.filter, section = document.getElementById(name);
  const items = [...section.querySelectorAll("[data-filtered]")];
  function apply() {
    const holdsText = finder(input.value);
    for (const item of items) item.hidden = !holdsText(`${wordsIn(item)} ${item.dataset.filtered}`);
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

// A browser restores the page's place after Back, but not that inside a table, nor the focus.
const allOf = (selector) => [...document.querySelectorAll(`main > :not(dialog) ${selector}`)];
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  const boxes = allOf(".scroll").map((box) => [box.scrollLeft, box.scrollTop]);
  history.replaceState({ ...history.state, place: { boxes, y: scrollY, link: allOf("a").indexOf(link) } }, "");
}, true);
addEventListener("pageshow", () => {
  const place = history.state?.place;
  if (!place) return;
  allOf(".scroll").forEach((box, i) => box.scrollTo(...(place.boxes[i] ?? [0, 0])));
  allOf("a")[place.link]?.focus({ preventScroll: true });
  scrollTo(0, place.y);
});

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
