"use strict";
// `state` is all that the page knows, and `render` is the only code that shows it. Whatever comes
// from a user or the server enters the page as textContent, and so stays text.

const $ = (id) => document.getElementById(id);
const RETRY_MS = 2000, SLOW_MS = 5000, GIVE_UP_MS = 120000;
const MOST_KEPT_BYTES = 2 ** 21;
const KEY_ERRORS = ["Invalid API key", "Please contact the server operator to get an API key"];
const stored = JSON.parse(sessionStorage.getItem("translate") ?? "{}"); // it lasts as long as the tab

const state = {
  settings: null, // null until the server has answered
  languages: new Map(),
  source: stored.source,
  target: stored.target,
  key: stored.key ?? "",
  keyIsAccepted: false,
  choices: [], // the translation and its alternatives, each {text, warnings, origin}
  progress: null, // "waiting" or "slow" while `choices` are of an earlier text
  error: "",
  copyLabel: "Copy",
  beforeSwap: null, // {typed, placed}: swapping back restores what was typed
  // Each {id, name, direction, status, error, warnings}. A finished one has {token, saveAs, url} too,
  // and any other {file, request}.
  files: stored.files ?? [],
};
let textRequest = new AbortController(), timer, uploads = Promise.resolve();

function update(changes = {}) {
  Object.assign(state, changes);
  const { source, target, key } = state;
  const files = state.files.filter((row) => row.token).map((row) => ({ ...row, url: "" }));
  keep("translate", JSON.stringify({ source, target, key, files, text: $("source").value }));
  render();
}

function keep(name, value) {
  try {
    sessionStorage.setItem(name, value);
  } catch {
    // The tab's few megabytes are full. A file is then fetched from the server again.
  }
}

// Showing the state

const shown = new WeakMap(); // what each list was last built from, so that focus stays where it is
function renderList(list, items, make, identity = JSON.stringify(items)) {
  if (shown.get(list) === identity) return;
  shown.set(list, identity);
  list.replaceChildren(...items.map(make));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function renderText(place, text) {
  if (place.textContent !== text) place.textContent = text;
  place.hidden = !text;
}

function renderWarnings(list, warnings) {
  renderList(list, warnings, (phrase) => element("li", {}, phrase));
  list.hidden = !warnings.length;
}

function renderLanguages() {
  const targetsOf = (code) => state.languages.get(code)?.targets ?? [];
  const sources = [...state.languages.keys()].filter((code) => targetsOf(code).length);
  const option = (code) => new Option(state.languages.get(code).name, code);
  renderList($("source-language"), sources, option);
  renderList($("target-language"), targetsOf(state.source), option);
  $("source-language").value = $("source").lang = state.source;
  $("target-language").value = $("translation").lang = state.target;
  $("swap").disabled = !targetsOf(state.target).includes(state.source);
}

function renderTranslation() {
  const [{ text = "", warnings = [], origin } = {}, ...others] = state.choices;
  const isCopied = text && !state.progress && (origin === "copy" || text === $("source").value);
  if ($("translation").textContent !== text) $("translation").textContent = text;
  $("result").ariaBusy = String(Boolean(state.progress));
  renderText($("progress"), state.progress === "slow" ? "Still waiting for the server…" : "");
  renderText($("origin"), origin === "memory" ? "From the translation memory"
    : isCopied ? "Copied, not translated" : "");
  $("origin").classList.toggle("copied", origin !== "memory");
  $("copy").disabled = !text || Boolean(state.progress);
  $("copy").textContent = state.copyLabel;
  renderWarnings($("warnings"), warnings.map((one) => `${one[0].toUpperCase()}${one.slice(1)}.`));
  $("others").hidden = !others.length;
  renderList($("alternatives"), others, (other, place) => element("li", {},
    element("button", { dir: "auto", onclick: () => pick(place + 1) }, other.text)));
}

function fileRow(file) {
  const row = $("file-row").content.firstElementChild.cloneNode(true);
  row.id = file.id;
  row.querySelector(".retry").onclick = () => send(file);
  row.querySelector(".remove").onclick = () => file.request ? file.request.abort() : remove(file);
  return $("files").appendChild(row);
}

function renderFile(file) {
  const row = $(file.id) ?? fileRow(file);
  renderText(row.querySelector("strong"), file.name);
  renderText(row.querySelector("span"), [file.direction, file.status].filter(Boolean).join(": "));
  renderText(row.querySelector(".error"), file.error);
  renderWarnings(row.querySelector("ul"), file.warnings);
  Object.assign(row.querySelector("a"), { hidden: !file.url, href: file.url, download: file.saveAs });
  row.querySelector(".retry").hidden = !(file.error && file.file);
  renderText(row.querySelector(".remove"), file.request ? "Cancel" : "Remove");
}

function render() {
  renderText($("error"), state.error);
  state.files.forEach(renderFile);
  renderTranslation();
  if (!state.settings) return;
  renderLanguages();
  const length = [...$("source").value].length;
  $("count").textContent = `${length.toLocaleString()} / ${state.settings.charLimit.toLocaleString()}`;
  $("file").accept = state.settings.supportedFilesFormat.join(",");
  $("key-form").hidden = !state.settings.keyRequired;
  renderText($("key-status"), state.keyIsAccepted ? "The key is accepted." : "");
}

// Talking to the server

class Unreachable extends Error {
  message = "The server cannot be reached. Check that it is running. This page keeps trying.";
}

async function call(path, options) {
  const response = await fetch(path, options).catch(() => { throw new Unreachable(); });
  if (response.ok) return response;
  if ([502, 503, 504].includes(response.status)) throw new Unreachable(); // from a proxy
  const { error } = await response.json().catch(() => ({}));
  if (state.settings && KEY_ERRORS.includes(error)) {
    update({ keyIsAccepted: false, settings: { ...state.settings, keyRequired: true } });
    throw new Error(state.key ? "That API key is wrong. Enter another above."
      : "This server needs an API key. Enter yours above.");
  }
  throw Object.assign(new Error(error ?? `The server answered ${response.status}. Try again.`),
    { isBusy: response.status === 429, isRefusal: response.status === 400 });
}

async function ask(path, options) {
  return (await call(path, options)).json().catch(() => {
    throw new Error("Something other than the server answered, such as a proxy's login. Reload the page.");
  });
}

async function post(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: state.key });
  const headers = { "Content-Type": "application/json" };
  return ask(path, { method: "POST", headers, body, signal });
}

function direction(source, target) {
  const { language } = state.settings;
  if (!state.languages.get(source)?.targets.length) source = language.source.code;
  const targets = state.languages.get(source).targets;
  return { source, target: targets.includes(target) ? target : targets[0] };
}

async function connect() {
  const [settings, list] = await Promise.all([ask("frontend/settings"), ask("languages")]);
  const isFirst = !state.settings;
  Object.assign(state, { settings, languages: new Map(list.map((one) => [one.code, one])) });
  update(direction(state.source, state.target));
  if (isFirst && settings.keyRequired && !state.key) $("key").focus();
}

// Only the latest text is worked on: each change ends the request before it.
function translateSoon(delay = 0, reconnects = false) {
  clearTimeout(timer);
  textRequest.abort();
  update({ progress: "waiting", copyLabel: "Copy" });
  timer = setTimeout(() => translate(reconnects), delay);
}

async function translate(reconnects) {
  const request = (textRequest = new AbortController()), q = $("source").value;
  const slow = setTimeout(() => request.signal.aborted || update({ progress: "slow" }), SLOW_MS);
  const signal = AbortSignal.any([request.signal, AbortSignal.timeout(GIVE_UP_MS)]);
  try {
    if (reconnects || !state.settings) await connect();
    let choices = [];
    if (q.trim()) {
      const { source, target } = state, alternatives = q.length < 300 ? 3 : 0;
      const reply = await post("translate", { q, source, target, alternatives }, signal);
      const warnings = [reply.warnings, ...(reply.alternativeWarnings ?? [])];
      choices = [reply.translatedText, ...(reply.alternatives ?? [])].map(
        (text, place) => ({ text, warnings: warnings[place], origin: reply.origin }));
    }
    if (!request.signal.aborted) update({ choices, progress: null, error: "" });
  } catch (error) {
    const asked = [state.source, state.target].join();
    if (!signal.aborted && error.isRefusal) await connect().catch(() => {});
    if (request.signal.aborted) return;
    if (asked !== [state.source, state.target].join()) return translateSoon(); // it is served no more
    const message = signal.aborted ? "The server has not answered. Try a shorter text." : error.message;
    update({ choices: [], progress: null, error: message });
    if (error instanceof Unreachable && !signal.aborted) timer = setTimeout(() => translate(true), RETRY_MS);
  } finally {
    clearTimeout(slow);
  }
}

async function upload(row, signal) {
  if (!state.settings) await connect();
  const { file } = row, { source, target } = (row.languages ??= direction(state.source, state.target));
  row.direction = [source, target].map((code) => state.languages.get(code)?.name ?? code).join(" to ");
  if (file.size > state.settings.fileLimit) {
    throw new Error(`The file is over the limit of ${state.settings.fileLimit / 2 ** 20} MiB. Split it.`);
  }
  // A folder arrives as a file that cannot be read.
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) throw new Error("A folder cannot be translated here. Drop the files in it.");
  row.status = "being translated…";
  render();
  const body = new FormData();
  for (const field of Object.entries({ source, target, api_key: state.key })) body.append(...field);
  body.append("file", new Blob([content]), file.name);
  const { translatedFileUrl, account, warnings, moreWarnings } = await ask("translate_file", { method: "POST", body, signal });
  if (moreWarnings) warnings.push(`And ${moreWarnings} more, which "transformer translate" lists.`);
  const status = `${account.model} from the model, ${account.memory} from the memory, ` +
    `${account.copied} copied, ${account.kept} kept, ${account.withheld} withheld`;
  // Behind a proxy, the server does not know its own address.
  const token = translatedFileUrl.split("/").pop();
  const saveAs = file.name.replace(/\.pot$/i, ".po").replace(/(\.[^.]*)?$/, (suffix) => `.${target}${suffix}`);
  return { status, warnings, token, saveAs, url: await download(token, signal), file: undefined };
}

// A translated file is fetched at once, because the server keeps it for only a while.
async function download(token, signal) {
  const kept = sessionStorage.getItem(token);
  const bytes = kept !== null ? Uint8Array.from(kept, (letter) => letter.charCodeAt(0))
    : new Uint8Array(await (await call(`download_file/${token}`, { signal })).arrayBuffer());
  if (bytes.length < MOST_KEPT_BYTES) keep(token, Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
}

// What the user does

// A file waits for the one before it, but not for long: that one may hang.
function send(row) {
  const request = new AbortController(), { signal } = request;
  const settle = (outcome) => {
    if (row.request === request) Object.assign(row, outcome, { request: undefined });
    update();
  };
  const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
  const attempt = () => upload(row, signal).then(settle, (error) => {
    if (error.isBusy) return pause(RETRY_MS).then(attempt);
    const unreachable = "The server cannot be reached. Retry once it runs.";
    settle({ status: "", error: error instanceof Unreachable ? unreachable : error.message });
  });
  signal.onabort = () => settle({ status: "", error: "Cancelled." });
  Object.assign(row, { status: "waiting…", error: "", request });
  update();
  uploads = uploads.then(() => signal.aborted || Promise.race([attempt(), pause(SLOW_MS)]));
}

function addFiles(files) {
  const languages = state.settings && direction(state.source, state.target);
  for (const file of files) {
    const row = { id: `file-${Math.random()}`, name: file.name, warnings: [], url: "", file, languages };
    state.files.push(row);
    send(row);
  }
  if (!$("source").value) $("files").lastElementChild?.scrollIntoView({ block: "nearest" });
}

function remove(row) {
  $(row.id).remove();
  sessionStorage.removeItem(row.token);
  URL.revokeObjectURL(row.url);
  update({ files: state.files.filter((other) => other !== row) });
}

function pick(place) {
  const choices = [...state.choices];
  [choices[0], choices[place]] = [choices[place], choices[0]];
  update({ choices, copyLabel: "Copy" });
  $("translation").focus();
}

function swap() {
  const typed = $("source").value, translation = !state.progress && state.choices[0]?.text;
  const isBack = state.beforeSwap?.placed === typed;
  const placed = isBack ? state.beforeSwap.typed : translation || typed;
  $("source").value = placed;
  update({ ...direction(state.target, state.source), choices: [], beforeSwap: isBack ? null : { typed, placed } });
  translateSoon();
}

async function copy() {
  getSelection().selectAllChildren($("translation"));
  // The clipboard is closed to pages that came by plain HTTP from another machine.
  const isCopied = await navigator.clipboard?.writeText(state.choices[0].text).then(() => true, () => false);
  update({ copyLabel: isCopied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C" });
}

async function useKey(event) {
  event.preventDefault();
  update({ key: $("key").value.trim() });
  try {
    await post("detect", { q: "key" });
    update({ keyIsAccepted: true, error: "" });
    translateSoon();
    $("source").focus();
  } catch (error) {
    update({ error: error.message });
  }
}

$("source").value = stored.text ?? "";
for (const row of state.files) {
  download(row.token).then((url) => { row.url = url; }, (error) => { row.error = error.message; }).then(render);
}
$("key").value = state.key;
$("key-form").onsubmit = useKey;
$("source").oninput = () => translateSoon(state.settings?.frontendTimeout);
$("source-language").onchange = $("target-language").onchange = () => {
  update(direction($("source-language").value, $("target-language").value));
  translateSoon();
};
$("swap").onclick = swap;
$("copy").onclick = copy;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  addFiles([...$("file").files]);
  $("file").value = "";
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") addFiles([...event.dataTransfer.files]);
  });
}
addEventListener("pageshow", () => translateSoon(0, true));
addEventListener("focus", () => connect().catch(() => {})); // the server may have been restarted
