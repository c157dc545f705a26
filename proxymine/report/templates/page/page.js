// The page reads and prints whole without this. It only sorts tables.
const number = text => parseFloat(text.replace(/−/g, "-").replace(/,/g, "").replace(/^[^\d-]+/, ""));
for (const heading of document.querySelectorAll("thead th")) {
  const body = heading.closest("table").tBodies[0];
  if (body.rows.length < 3 || body.querySelector(".pm-detail")) continue;
  const sort = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = row => row.cells[heading.cellIndex].textContent.trim();
    const value = row => (isNaN(number(text(row))) ? sign * Number.MAX_VALUE : number(text(row)));
    const order = heading.matches(".pm-number")
      ? (a, b) => value(a) - value(b)
      : (a, b) => text(a).localeCompare(text(b), "en", { numeric: true });
    body.prepend(...[...body.rows].filter(row => !row.matches(".pm-total")).sort((a, b) => sign * order(a, b)));
  };
  heading.tabIndex = 0;
  heading.addEventListener("click", sort);
  heading.addEventListener("keydown", event => event.key === "Enter" && sort());
}
