const box = document.getElementById("search");
const entries = [...document.querySelectorAll(".entry")].map((node) => {
  const parts = [...node.querySelectorAll(".t")];
  return { node, parts, text: parts.map((part) => part.textContent).join("\n") };
});
const MOST_HIGHLIGHTED = 100;
let opened = [];

// A number is matched whole, so that 12 does not find #1234.
function pattern(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(/^[#!]?\d+$/.test(word) ? `(?<![\\w.:])${literal}(?!\\w)` : literal, "gi");
}

function open(node) {
  const closed = [];
  for (let fold = node.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    if (!fold.open) closed.push(fold);
    fold.open = true;
  }
  return closed;
}

function* ranges(part, patterns) {
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode;
    for (const found of patterns.flatMap((each) => [...text.data.matchAll(each)])) {
      const end = found.index + found[0].length;
      yield new StaticRange({ startContainer: text, startOffset: found.index, endContainer: text, endOffset: end });
    }
  }
}

function highlight(hits, patterns) {
  const parts = hits.slice(0, MOST_HIGHLIGHTED).flatMap((hit) => hit.parts);
  CSS.highlights?.set("hit", new Highlight(...parts.flatMap((part) => [...ranges(part, patterns)])));
}

function filter() {
  const patterns = box.value.replaceAll("`", "").split(/\s+/).filter(Boolean).map(pattern);
  const searching = patterns.length > 0;
  for (const { node, text } of entries) node.hidden = !patterns.every((each) => text.search(each) >= 0);
  const hits = searching ? entries.filter(({ node }) => !node.hidden) : [];
  for (const fold of opened) fold.open = false;
  opened = hits.flatMap(({ node }) => open(node));
  for (const group of document.querySelectorAll("section, .group, .rows")) {
    group.hidden = searching && !group.querySelector(".entry:not([hidden])");
  }
  document.body.classList.toggle("searching", searching);
  document.getElementById("found").value = searching ? `${hits.length} found` : "";
  highlight(hits, patterns);
}

function search(words) {
  box.value = words;
  filter();
}

box.addEventListener("input", () => {
  filter();
  history.replaceState(box.value, "");
});

// The words live in the history entry, so Back brings them and their filter with it.
addEventListener("pageshow", () => search(history.state ?? ""));
addEventListener("popstate", () => search(history.state ?? ""));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  search("");
  open(document.getElementById(link.hash.slice(1)));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
});
