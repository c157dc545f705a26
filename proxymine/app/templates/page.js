// The server holds the case. This script sends it each change, in order, and shows the page as the server draws it.
const { mostBytes, tooLarge } = document.body.dataset;
const page = document.getElementById("page");
const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
const show = (id, shown) => { document.getElementById(id).hidden = !shown; };
let queue = Promise.resolve(), waiting = 0, leaving = false;

// Tries until the server answers, so that nothing is lost while the machine sleeps.
async function ask(address, options) {
  for (;;) {
    try {
      const reply = await fetch(address, options);
      show("lost", reply.status === 403);
      return reply;
    } catch {
      show("lost", true);
      await pause(1000);
    }
  }
}

function inTurn(task) {
  waiting++;
  page.setAttribute("aria-busy", "true");
  const slow = setTimeout(() => show("busy", true), 600);
  queue = queue.then(task).catch(console.error).finally(() => {
    clearTimeout(slow);
    if (--waiting || leaving) return;
    show("busy", false);
    page.removeAttribute("aria-busy");
  });
}

function send(address, body, field) {
  inTurn(async () => {
    const url = new URL(address, document.baseURI);
    url.searchParams.set("answers", page.dataset.answers);
    if (body instanceof File) url.searchParams.set("name", body.name);
    const reply = await ask(url, { method: "POST", body, keepalive: body.length < 10000 });
    const said = reply.ok ? await reply.json() : { refusal: "That could not be done. The case is as it was." };
    if (said.refusal) return refuse(field, said.refusal);
    page.dataset.answers = said.answers;
    if (said.go && said.go !== location.pathname + location.search) return leave(said.go);
    await redraw();
    if (said.go) pointOut();
  });
}

function leave(address, how = "assign") {
  leaving = true;
  location[how](address);
}

function refuse(field, textContent) {
  page.querySelector(".refusal")?.remove();
  const message = Object.assign(document.createElement("p"), { className: "problem refusal", role: "alert", textContent });
  (field.closest(".file, fieldset") ?? field).after(message);
  message.scrollIntoView({ block: "nearest" });
}

async function redraw() {
  if (waiting > 1) return; // a later change is on its way, which this drawing would undo
  const reply = await ask(location.href);
  if (reply.redirected) return leave(reply.url, "replace");
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok || waiting > 1) return;
  document.title = fresh.title;
  patch(page, fresh.getElementById("page"));
  page.querySelectorAll("[type=search]").forEach(search);
}

// Changes only what differs, so that the focus, the scrolling and the report's frame stay as they are.
function patch(shown, fresh) {
  if (!(shown instanceof Element)) return void (shown.nodeValue = fresh.nodeValue);
  const typing = shown === document.activeElement && shown.value !== shown.defaultValue;
  const own = name => name === "open" || name === "aria-busy";
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name) && !own(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  if (shown instanceof HTMLInputElement) shown.checked = fresh.checked;
  if (shown.matches("[type=text][value]") && !typing) shown.value = fresh.value;

  const children = [...fresh.childNodes], ids = new Set(children.map(child => child.id));
  for (const child of [...shown.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = shown.firstChild;
  for (const child of children) {
    // An element with an id is never moved, since that would take its focus: what stands before it goes instead.
    const same = child.id && [...shown.children].find(old => old.id === child.id);
    while (same && next && next !== same) next = dropped(next);
    if (next && next.nodeName === child.nodeName && next.id === child.id) {
      patch(next, child);
      next = next.nextSibling;
    } else shown.insertBefore(child, next);
  }
  while (next) next = dropped(next);
}

function dropped(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function search(box) {
  const wanted = box.value.trim().toLowerCase();
  for (const item of box.closest("[data-searched]").querySelectorAll("[data-item]")) {
    item.hidden = !item.textContent.toLowerCase().includes(wanted);
  }
}

function pointOut() {
  const problem = page.querySelector(".problem");
  problem?.closest("details")?.setAttribute("open", "");
  problem?.focus({ preventScroll: true });
  problem?.scrollIntoView({ block: "center" });
}

function valueOf(field) {
  if (field.type === "text") return field.value.trim();
  if (field.type === "radio") return JSON.parse(field.value);
  if ("switch" in field.dataset) return field.checked;
  const ticked = [...page.querySelectorAll(`[name=${field.name}]:checked`)];
  return ticked.filter(box => box.dataset.key === field.dataset.key).map(box => JSON.parse(box.value));
}

function cellsOf(grid) {
  const rows = [...grid.rows].map(row => [...row.querySelectorAll("input")].map(cell => cell.value.trim()));
  return rows.slice(0, rows.findLastIndex(row => row.some(Boolean)) + 1);
}

page.addEventListener("change", ({ target: field }) => {
  const grid = field.closest("[data-grid]");
  if (field.type === "file") {
    const [file] = field.files;
    if (file?.size > Number(mostBytes)) refuse(field, tooLarge);
    else if (file) send(field.dataset.to, file, field);
    field.value = "";
  } else if (grid) {
    send("do/answer", JSON.stringify({ name: grid.dataset.grid, value: cellsOf(grid) }), field);
  } else if (field.name) {
    const key = field.dataset.key && JSON.parse(field.dataset.key);
    send(`do/${field.dataset.do ?? "answer"}`, JSON.stringify({ name: field.name, key, value: valueOf(field) }), field);
  }
});

page.addEventListener("input", ({ target }) => target.type === "search" && search(target));

page.addEventListener("click", event => {
  const button = event.target.closest("button"), link = event.target.closest("a[href]");
  if (link && waiting) { // the next step, or a download, must have the change that is still on its way
    event.preventDefault();
    inTurn(() => location.assign(link.href));
  }
  if (!button) return;
  const part = name => button.closest("[data-correction]")?.querySelector(`[data-part=${name}]`)?.value;
  const values = button.dataset.values ? JSON.parse(button.dataset.values) : [part("value")];
  const said = button.dataset.said ?? JSON.stringify({ setting: part("setting"), values });
  send(button.dataset.to ?? `do/${button.dataset.do}`, said, button);
});

// What is being typed is sent before a reload, and a page that the browser kept is drawn afresh.
addEventListener("beforeunload", () => document.activeElement?.blur());
addEventListener("pageshow", event => event.persisted && location.reload());

(async () => {
  pointOut();
  for (;;) {
    await pause(500);
    const reply = await ask("state");
    if (reply.ok && await reply.text() !== page.dataset.state && !waiting && !leaving) inTurn(redraw);
  }
})();
