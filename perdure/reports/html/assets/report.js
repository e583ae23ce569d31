"use strict";
// Everything can be read without this script, which adds the filters and opens what a link points to.
const filters = document.getElementById("filters");

if (filters) {
  const search = filters.querySelector("input");
  const choices = [...filters.querySelectorAll("select")];
  const expand = filters.querySelector("button");
  const findings = [...document.querySelectorAll(".finding")];
  const texts = new Map(findings.map((each) => [each, searchable(each)]));

  function searchable(finding) {
    const parts = [...finding.querySelectorAll("summary > *, pre, dd")].map((part) => part.textContent);
    const topic = finding.closest(".group").querySelector(".topic").textContent;
    return [topic, ...Object.values(finding.dataset), ...parts].join("\n").toLowerCase();
  }

  function apply() {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const finding of findings) {
      finding.hidden =
        choices.some(({ name, value }) => value && finding.dataset[name] !== value) ||
        words.some((word) => !texts.get(finding).includes(word));
    }
    for (const group of document.querySelectorAll(".group")) {
      group.hidden = !group.querySelector(".finding:not([hidden])");
    }
    const shown = findings.filter((finding) => !finding.hidden).length;
    filters.querySelector("output").value = `${shown} of ${findings.length} shown`;
  }

  function reveal(hash) {
    const wanted = document.getElementById(hash.slice(1));
    if (!wanted?.matches(".finding, .group")) return;
    if (wanted.hidden) {
      for (const field of [search, ...choices]) field.value = "";
      apply();
    }
    if (wanted.matches(".finding")) wanted.open = true;
  }

  filters.addEventListener("input", apply);
  expand.addEventListener("click", () => {
    const open = expand.textContent === "Expand all";
    for (const finding of findings) finding.open = open;
    expand.textContent = open ? "Collapse all" : "Expand all";
  });
  document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
    }
  });
  filters.hidden = false;
  apply();
  reveal(location.hash);
}
