// Follows the run without reloading, so that focus, open lists and half-typed text stay as they are.
// The server draws everything. Without this script, the same forms and links still work.

const PARTS = ["top", "card", "diff", "progress", "answer"];
/** A click that was meant for the last card must not land on the next. */
const SETTLE_MS = 700;
const PRESENT_EVERY_MS = 1000;
const SOON_MS = 60_000;

/** What the server last sent for each part. */
const drawn = new Map(PARTS.map((id) => [id, element(id).innerHTML]));
/** @type {Map<string, string>} What has been typed and not sent, by its field's id. */
const drafts = new Map();
/** @type {Map<string, boolean>} The lists and files that the person has opened or closed. */
const toggled = new Map();
let run = document.body.dataset;
let [startedAt, deadline, presentAt] = [0, 0, 0];
/** The last answer was about a part of the diff, so the person keeps their place in it. */
let staysInTheDiff = false;

/** @param {string} id @param {Document} [page] @returns {HTMLElement} */
function element(id, page = document) {
  return /** @type {HTMLElement} */ (page.getElementById(id));
}

/** @param {Response} response @returns {Promise<Document>} */
async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {number} ms @returns {string} */
function clock(ms) {
  return new Date(Math.max(ms, 0)).toISOString().slice(11, 19).replace(/^00:0?/, "");
}

/** A name that the same control has again after a part is drawn afresh.
 * @param {Element} control @returns {string} */
function nameOf(control) {
  const owner = control.closest("[id]");
  return `${owner?.id} ${owner?.getAttribute("data-path")} ${control.tagName}`;
}

function tick() {
  if (!("over" in run)) element("clock").textContent = clock(Date.now() - startedAt);
  const [line, left] = [document.getElementById("deadline"), deadline - Date.now()];
  if (!line || left > 86_400_000) return;
  line.textContent = `The run pauses in ${clock(left)}, unless you do something here.`;
  line.classList.toggle("soon", left < SOON_MS);
}

/** @param {DOMStringMap} news */
function takeIn(news) {
  if (news.card && (news.card !== run.card || news === run)) {
    document.body.classList.add("settling");
    setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
  }
  run = news;
  [startedAt, deadline] = [Date.now() - Number(run.elapsed), Date.now() + Number(run.left)];
  tick();
}

/** @param {Document} page */
function update(page) {
  const { card } = page.body.dataset;
  const focus = document.activeElement;
  const focused = focus && (card === run.card || !focus.closest("form")) ? nameOf(focus) : "";
  const isBetweenCards = staysInTheDiff && !card && !("over" in page.body.dataset);
  for (const id of PARTS.filter((it) => !isBetweenCards || !["card", "diff"].includes(it))) {
    const part = element(id, page);
    if (drawn.get(id) === part.innerHTML) continue;
    drawn.set(id, part.innerHTML);
    element(id).replaceChildren(...part.childNodes);
  }
  if (card && card !== run.card) {
    element("notice").replaceChildren();
    if (!staysInTheDiff) scrollTo(0, 0);
    staysInTheDiff = false;
  }
  document.title = page.title;
  takeIn(page.body.dataset);
  restore(focused);
}

/** Puts back what the person had opened, typed and focused. @param {string} focused */
function restore(focused) {
  for (const list of document.querySelectorAll("details")) {
    list.open = toggled.get(nameOf(list)) ?? list.open;
  }
  const homeless = [];
  for (const [id, text] of drafts) {
    const field = document.getElementById(id);
    if (field instanceof HTMLTextAreaElement) field.value = text;
    else if (!staysInTheDiff && text.trim()) homeless.push(text);
  }
  const items = homeless.map((text) => Object.assign(document.createElement("li"), { textContent: text }));
  element("unsent").querySelector("ul")?.replaceChildren(...items);
  element("unsent").hidden = items.length === 0;
  if (document.activeElement !== document.body) return;
  const controls = document.querySelectorAll("a, button, summary, textarea, select");
  /** @type {HTMLElement | undefined} */ ([...controls].find((it) => nameOf(it) === focused))?.focus({ preventScroll: true });
}

/** @param {string} text */
function complain(text) {
  element("notice").replaceChildren(Object.assign(document.createElement("p"), { className: "warning", textContent: text }));
}

async function follow() {
  const whole = new URLSearchParams(location.search).get("whole") === "true";
  const [wasLive, isLed] = [!("over" in run), !new URLSearchParams(location.search).has("list")];
  for (let failures = 0; !("over" in run); ) {
    try {
      const response = await fetch(`?whole=${whole}&after=${run.version}`);
      if (response.status === 204) deadline = Date.now() + Number(response.headers.get("x-time-left-ms"));
      else update(await parse(response));
      if (failures > 2) element("notice").replaceChildren();
      failures = 0;
    } catch {
      if (++failures > 2) complain("The run cannot be reached. If it was killed, `dev-agent resume --page` goes on.");
      await new Promise((resolve) => setTimeout(resolve, PRESENT_EVERY_MS));
    }
    if (isLed && document.querySelector("[data-leads-on][data-waits]")) location.assign(run.home ?? "");
  }
  // A backlog's page goes on to the next question, or to the list.
  if (wasLive && run.path !== run.home && document.querySelector("[data-leads-on]")) {
    setTimeout(() => location.assign(run.home ?? ""), SETTLE_MS);
  }
}

function present() {
  if (!run.card || Date.now() - presentAt < PRESENT_EVERY_MS) return;
  [presentAt, deadline] = [Date.now(), Date.now() + Number(run.patience)];
  fetch("?present=true").catch(() => undefined);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  const fields = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const field = form.querySelector("textarea");
  staysInTheDiff = ["drop", "comment"].includes(fields.get("word") ?? "");
  // The next card can arrive before the reply does, and must not be given this text.
  if (field) drafts.delete(field.id);
  const response = await fetch(location.pathname, { method: "POST", body: fields }).catch(() => undefined);
  if (response?.ok) {
    for (const list of form.querySelectorAll("details")) toggled.delete(nameOf(list));
    toggled.delete("more null DETAILS");
    if (form.id === "comment-here") form.remove();
    if (field && fields.has("act")) field.value = "";
  } else {
    staysInTheDiff = false;
    if (field) drafts.set(field.id, field.value);
  }
  restore("");
  if (!response) return complain("The run cannot be reached, so your answer was not taken.");
  const notice = element("notice", await parse(response));
  if (!response.ok || !run.card || run.card === fields.get("card")) element("notice").replaceChildren(...notice.childNodes);
}

/** Opens the comment form under `row`. @param {Element} row @param {string} place */
function comment(row, place) {
  const template = document.getElementById("commenter");
  if (!(template instanceof HTMLTemplateElement)) return;
  const form = document.getElementById("comment-here") ?? /** @type {Element} */ (template.content.firstElementChild?.cloneNode(true));
  form.querySelector("[name=name]")?.setAttribute("value", place);
  form.querySelector("span")?.replaceChildren(`Your comment on ${place}`);
  row.after(form);
  restore("");
  form.querySelector("textarea")?.focus();
}

/** Draws one file again, from a link in it. @param {Element} link */
async function load(link) {
  const [file, wasFocused] = [link.closest(".file"), link === document.activeElement];
  const loaded = element(file?.id ?? "", await parse(await fetch(link.getAttribute("href") ?? "")));
  if (loaded?.dataset.path === file?.getAttribute("data-path")) file?.replaceWith(loaded);
  restore(wasFocused ? nameOf(link) : "");
}

addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const [list, link] = [target.closest("summary")?.parentElement, target.closest(".load")];
  const [button, line] = [target.closest("[data-comment]"), target.closest("[data-line] > i")?.parentElement];
  if (list instanceof HTMLDetailsElement) {
    toggled.set(nameOf(list), !list.open);
    const unloaded = list.querySelector(".unloaded");
    if (unloaded && !list.open) void load(unloaded);
  } else if (link) {
    event.preventDefault();
    void load(link);
  } else if (button?.parentElement) {
    comment(button.parentElement, button.getAttribute("data-comment") ?? "");
  } else if (line) {
    comment(line, `${line.closest(".file")?.getAttribute("data-path")}:${line.dataset.line}`);
  }
});
addEventListener("submit", (event) => {
  event.preventDefault();
  if (!document.body.classList.contains("settling")) void send(/** @type {HTMLFormElement} */ (event.target), event.submitter);
});
addEventListener("reset", () => {
  drafts.delete("comment-here-text");
  document.getElementById("comment-here")?.remove();
});
addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) drafts.set(target.id, target.value);
});
for (const activity of ["keydown", "input", "pointerdown", "pointermove", "scroll"]) addEventListener(activity, present, { passive: true });

// A list's address can show one of its runs, and from here on the page is that run's alone.
if (location.pathname !== run.path) history.replaceState(null, "", run.path);
document.body.classList.add("has-script");
takeIn(run);
setInterval(tick, 500);
void follow();
