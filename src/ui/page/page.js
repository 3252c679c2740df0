// Follows the run without reloading, so that focus, open lists and half-typed text stay as they are.
// The server draws everything. Without this script, the same forms and links still work.

const PARTS = ["top", "chat", "card", "diff", "progress", "answer"];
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
/** An answer is on its way, so a second click must not send it again. */
let isSending = false;
/** Whether the person has asked for the whole change, where what is new in it would come first. */
let showsWholeChange = new URLSearchParams(location.search).get("whole") === "true";
/** @type {Set<string>} The files that the person has marked as viewed, each as it then was. */
const viewed = new Set();
/** @typedef {{under: string, word: string, name: string, label: string, tree: string | undefined}} Box */
/** @type {Box | undefined} The comment that is being written, and a selector for what it stands under. */
let box;
/** @type {string[]} What was being typed for cards that were then answered elsewhere. */
const abandonedDrafts = [];
/** @type {Document | undefined} The newest page, while its list waits for the person to leave one of its forms. */
let pendingPage;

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

/** @returns {boolean} Whether the person is in one of the list's forms, which must then stand still. */
function isUsingTheList() {
  return Boolean(document.activeElement?.closest("#runs details[open]"));
}

/** @returns {string} What a click in the list would hit, from top to bottom. */
function targetsInTheList() {
  return [...document.querySelectorAll("#runs a, #runs form")].map((target) => target.id || target.getAttribute("href")).join();
}

/** @param {string} id @param {Document} page */
function redraw(id, page) {
  const part = element(id, page);
  if (drawn.get(id) === part.innerHTML) return;
  const targets = targetsInTheList();
  drawn.set(id, part.innerHTML);
  element(id).replaceChildren(...part.childNodes);
  if (targets === targetsInTheList()) return;
  // A click that was meant for one row must not land on another that has taken its place.
  document.body.classList.add("rows-moved");
  setTimeout(() => document.body.classList.remove("rows-moved"), SETTLE_MS);
}

/** Takes what was typed out of the forms, so that it is not sent to the next card by mistake. */
function abandonDrafts() {
  for (const [id, text] of drafts) {
    if (text.trim()) abandonedDrafts.push(text);
    const field = document.getElementById(id);
    if (field instanceof HTMLTextAreaElement) field.value = "";
  }
  drafts.clear();
  for (const list of element("answer").querySelectorAll("details")) {
    list.open = false;
    toggled.delete(nameOf(list));
  }
  box = undefined;
  document.getElementById("comment-here")?.remove();
  /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
}

function tick() {
  if (pendingPage && !isUsingTheList()) {
    redraw("progress", pendingPage);
    pendingPage = undefined;
    restore("");
  }
  if (!("over" in run)) element("clock").textContent = clock(Date.now() - startedAt);
  const [line, left] = [document.getElementById("deadline"), deadline - Date.now()];
  if (!line || left > 86_400_000) return;
  line.textContent = `The run pauses in ${clock(left)}, unless you do something here.`;
  line.classList.toggle("soon", left < SOON_MS);
}

/** @param {DOMStringMap} data */
function applyRunData(data) {
  if (data.card && (data.card !== run.card || data === run)) {
    document.body.classList.add("settling");
    setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
  }
  run = data;
  [startedAt, deadline] = [Date.now() - Number(run.elapsed), Date.now() + Number(run.left)];
  tick();
}

/** @param {Document} page */
function update(page) {
  const { card } = page.body.dataset;
  const wasAnsweredElsewhere = "answeredElsewhere" in page.body.dataset;
  if (wasAnsweredElsewhere) abandonDrafts();
  const focus = document.activeElement;
  const caret = focus instanceof HTMLTextAreaElement ? { start: focus.selectionStart, end: focus.selectionEnd } : undefined;
  // A key that was meant for a button of the last card must not press one of the next.
  const keepsTheFocus = card === run.card || focus instanceof HTMLTextAreaElement || !focus?.closest("form");
  const focused = focus && keepsTheFocus ? nameOf(focus) : "";
  const followsTheEnd = !card && !run.card && innerHeight + scrollY >= element("chat").offsetTop + element("chat").offsetHeight;
  const chatEnd = element("chat").offsetHeight;
  const isBetweenCards = staysInTheDiff && !card && !("over" in page.body.dataset);
  for (const id of PARTS.filter((part) => !isBetweenCards || !["chat", "card", "diff"].includes(part))) {
    if (id === "progress") pendingPage = isUsingTheList() ? page : undefined;
    if (id !== "progress" || !pendingPage) redraw(id, page);
  }
  if (card && card !== run.card) {
    if (!element("notice").querySelector(".lasting")) element("notice").replaceChildren();
    if (!staysInTheDiff) scrollTo(0, 0);
    staysInTheDiff = false;
  }
  const hidden = element("chat").getBoundingClientRect().bottom - (innerHeight - element("answer").offsetHeight);
  if (followsTheEnd && hidden > 0) scrollBy(0, Math.min(hidden, element("chat").offsetHeight - chatEnd));
  document.title = page.title;
  if (wasAnsweredElsewhere) showWarning("This card was answered elsewhere.", "lasting");
  applyRunData(page.body.dataset);
  restore(focused);
  const field = document.activeElement;
  if (caret && field !== focus && field instanceof HTMLTextAreaElement) field.setSelectionRange(caret.start, caret.end);
}

/** Puts back what the person had opened, typed and focused. @param {string} focused */
function restore(focused) {
  for (const list of document.querySelectorAll("details")) {
    list.open = toggled.get(nameOf(list)) ?? list.open;
  }
  markViewedFiles();
  drawCommentBox();
  const unsent = [...abandonedDrafts];
  for (const [id, text] of drafts) {
    const field = document.getElementById(id);
    if (!(field instanceof HTMLTextAreaElement)) {
      if (!staysInTheDiff && text.trim()) unsent.push(text);
    } else if (field.value !== text) {
      field.value = text;
    }
  }
  const items = unsent.map((text) => Object.assign(document.createElement("li"), { textContent: text }));
  element("unsent").querySelector("ul")?.replaceChildren(...items);
  element("unsent").hidden = items.length === 0;
  if (document.activeElement !== document.body) return;
  const controls = document.querySelectorAll("a, button, summary, textarea, select");
  /** @type {HTMLElement | undefined} */ ([...controls].find((control) => nameOf(control) === focused))?.focus({ preventScroll: true });
}

/** @param {HTMLElement} file @returns {string} */
function versionOf(file) {
  return `${file.dataset.fingerprint} ${file.dataset.path}`;
}

function markViewedFiles() {
  for (const file of document.querySelectorAll("details.file")) {
    const isViewed = viewed.has(versionOf(/** @type {HTMLElement} */ (file)));
    /** @type {HTMLInputElement} */ (file.querySelector(".viewed input")).checked = isViewed;
    document.querySelector(`nav [href="#${file.id}"]`)?.parentElement?.classList.toggle("is-viewed", isViewed);
  }
}

/** Says why something was refused, next to where it was asked for. @param {Element} place @param {string} why */
function refuseAt(place, why) {
  const line = Object.assign(document.createElement("p"), { className: "warning refusal", textContent: why });
  line.setAttribute("role", "alert");
  place.after(line);
}

/** @param {string} text @param {"lasting"} [kind] A lasting one stays over the next card, until the person acts. */
function showWarning(text, kind) {
  const className = `warning ${kind ?? ""}`;
  element("notice").replaceChildren(Object.assign(document.createElement("p"), { className, textContent: text }));
}

async function follow() {
  const [wasLive, followsQuestions] = [!("over" in run), !new URLSearchParams(location.search).has("list")];
  for (let failures = 0; !("over" in run); ) {
    try {
      const whole = showsWholeChange;
      const card = run.card ? `&card=${run.card}` : "";
      const response = await fetch(`?whole=${whole}&after=${run.version}&others=${run.others}${card}`);
      if (response.status === 204) deadline = Date.now() + Number(response.headers.get("x-time-left-ms"));
      else if (whole === showsWholeChange) update(await parse(response));
      if (failures > 2) element("notice").replaceChildren();
      failures = 0;
    } catch {
      if (++failures > 2) showWarning(run.ifUnreachable ?? "");
      await new Promise((resolve) => setTimeout(resolve, PRESENT_EVERY_MS));
    }
    if (followsQuestions && document.querySelector("[data-leads-on][data-waits]")) location.assign(run.home ?? "");
  }
  // A backlog's page goes on to the next question, or to the list.
  if (wasLive && run.path !== run.home && document.querySelector("[data-leads-on]")) {
    setTimeout(() => location.assign(run.home ?? ""), SETTLE_MS);
  }
}

function reportPresence() {
  if (!run.card || Date.now() - presentAt < PRESENT_EVERY_MS) return;
  [presentAt, deadline] = [Date.now(), Date.now() + Number(run.patience)];
  fetch("?present=true").catch(() => undefined);
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  const fields = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const field = form.querySelector("textarea");
  const isCommentBox = form.id === "comment-here";
  // The box outlives a card that is shown again, for as long as its lines are the same.
  if (isCommentBox) fields.set("card", run.card ?? "0");
  staysInTheDiff = ["drop", "comment", "reword", "uncomment"].includes(fields.get("word") ?? "");
  for (const old of document.querySelectorAll(".refusal, .lasting")) old.remove();
  const row = button?.closest("#diff .actions, #diff .hunk");
  // The next card can arrive before the reply does, and must not be given this text.
  if (field && !isCommentBox) drafts.delete(field.id);
  const response = await fetch(location.pathname, { method: "POST", body: fields }).catch(() => undefined);
  if (response?.ok) {
    for (const list of form.querySelectorAll("details")) {
      toggled.delete(nameOf(list));
      if (fields.has("act")) list.open = false;
    }
    // The page of a run that had ended follows nothing, so the list takes over.
    if ("over" in run && fields.has("act") && fields.get("act") !== "discard") location.assign(run.home ?? "");
    toggled.delete("more null DETAILS");
    if (isCommentBox) closeCommentBox();
    if (field && (fields.has("act") || form.id === "say")) field.value = "";
  } else {
    // A word that was taken and then refused brings its card back.
    staysInTheDiff &&= response?.status === 422;
    if (field) drafts.set(field.id, field.value);
  }
  restore("");
  if (!response) return showWarning(`Your answer was not taken. ${run.ifUnreachable}`);
  const notice = element("notice", await parse(response));
  const place = isCommentBox ? document.getElementById("comment-here")?.lastElementChild : row;
  if (!response.ok && place?.isConnected) refuseAt(place, notice.querySelector("ul")?.textContent ?? "");
  else if (!response.ok || !run.card || run.card === fields.get("card")) element("notice").replaceChildren(...notice.childNodes);
}

/** @returns {string | undefined} The tree that the diff's lines are counted in. */
function shownTree() {
  return document.getElementById("review")?.dataset.tree;
}

/** @param {Omit<Box, "tree">} place @param {string} [text] */
function openCommentBox(place, text) {
  document.getElementById("comment-here")?.remove();
  box = { ...place, tree: shownTree() };
  if (text) drafts.set("comment-here-text", text);
  restore("");
  document.getElementById("comment-here-text")?.focus();
}

function drawCommentBox() {
  const template = document.getElementById("commenter");
  if (!box || box.tree !== shownTree() || document.getElementById("comment-here") || !(template instanceof HTMLTemplateElement)) return;
  const form = /** @type {Element} */ (template.content.firstElementChild?.cloneNode(true));
  form.querySelector("[name=word]")?.setAttribute("value", box.word);
  form.querySelector("[name=name]")?.setAttribute("value", box.name);
  form.querySelector("span")?.replaceChildren(box.label);
  if (box.word === "reword") form.querySelector("button")?.replaceChildren("Save the comment");
  document.querySelector(box.under)?.after(form);
}

/** The focus goes back to where the box stood. */
function closeCommentBox() {
  const row = box && document.querySelector(box.under);
  box = undefined;
  drafts.delete("comment-here-text");
  document.getElementById("comment-here")?.remove();
  if (!(row instanceof HTMLElement)) return;
  row.tabIndex = -1;
  row.focus({ preventScroll: true });
}

/** @param {Element} target @param {string} within A selector for the row, in its file. @param {string} place */
function comment(target, within, place) {
  const path = CSS.escape(target.closest(".file")?.getAttribute("data-path") ?? "");
  openCommentBox({ under: `.file[data-path="${path}"] ${within}`, word: "comment", name: place, label: `Your comment on ${place}` });
}

/** Changes between the whole diff and what is new in it. @param {Element} link */
async function changeTheScope(link) {
  showsWholeChange = !showsWholeChange;
  history.replaceState(null, "", link.getAttribute("href"));
  update(await parse(await fetch(`?whole=${showsWholeChange}`)));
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
  const [scope, edit] = [target.closest("#scope"), target.closest("[data-reword]")];
  if (target.closest(".viewed")) {
    // The change event deals with it.
  } else if (scope) {
    event.preventDefault();
    void changeTheScope(scope);
  } else if (edit instanceof HTMLElement) {
    const place = { under: `#${edit.closest("aside")?.id}`, word: "reword", name: edit.dataset.reword ?? "", label: "Your comment" };
    openCommentBox(place, edit.dataset.text);
  } else if (list instanceof HTMLDetailsElement) {
    toggled.set(nameOf(list), !list.open);
    const unloaded = list.querySelector(".unloaded");
    if (unloaded && !list.open) void load(unloaded);
  } else if (link) {
    event.preventDefault();
    void load(link);
  } else if (button) {
    const place = button.getAttribute("data-comment") ?? "";
    comment(button, `:has(> [data-comment="${CSS.escape(place)}"])`, place);
  } else if (line) {
    const row = `.${line.className}[data-line="${line.dataset.line}"]`;
    comment(line, row, `${line.closest(".file")?.getAttribute("data-path")}:${line.dataset.line}`);
  }
});
addEventListener("submit", (event) => {
  event.preventDefault();
  if (isSending || document.body.classList.contains("settling")) return;
  isSending = true;
  void send(/** @type {HTMLFormElement} */ (event.target), event.submitter).finally(() => (isSending = false));
});
addEventListener("reset", closeCommentBox);
addEventListener("change", ({ target }) => {
  const file = target instanceof HTMLInputElement && target.closest(".viewed")?.closest("details");
  if (!file) return;
  if (target.checked) viewed.add(versionOf(file));
  else viewed.delete(versionOf(file));
  toggled.set(nameOf(file), !target.checked);
  restore("");
  file.scrollIntoView({ block: "nearest" });
});
addEventListener("keydown", (event) => {
  const target = /** @type {Element} */ (event.target);
  const list = target.closest("#answer details[open]");
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && target instanceof HTMLTextAreaElement) {
    event.preventDefault();
    target.form?.requestSubmit();
  } else if (event.key === "Escape" && target.closest("#comment-here")) {
    closeCommentBox();
  } else if (event.key === "Escape" && list instanceof HTMLDetailsElement) {
    list.open = false;
    toggled.set(nameOf(list), false);
    list.querySelector("summary")?.focus();
  }
});
addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) drafts.set(target.id, target.value);
});
for (const activity of ["keydown", "input", "pointerdown", "pointermove", "scroll"]) addEventListener(activity, reportPresence, { passive: true });

// A list's address can show one of its runs, and from here on the page is that run's alone.
if (location.pathname !== run.path) history.replaceState(null, "", run.path);
document.body.classList.add("has-script");
applyRunData(run);
setInterval(tick, 500);
void follow();
