"use strict";
// `state` is all that the page knows, and `render` is the only code that shows it. Whatever comes
// from a user or the server enters the page as textContent, and so stays text.

const $ = (id) => document.getElementById(id);
const RETRY_MS = 2000, SLOW_MS = 5000, GIVE_UP_MS = 120000;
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
  files: [], // each {name, status, error, warnings, url}
};
let textRequest = new AbortController(), timer, uploads = Promise.resolve();

function update(changes) {
  Object.assign(state, changes);
  const { source, target, key } = state;
  sessionStorage.setItem("translate", JSON.stringify({ source, target, key }));
  render();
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

function renderFile(file, place) {
  const row = $("files").children[place]
    ?? $("files").appendChild($("file-row").content.firstElementChild.cloneNode(true));
  renderText(row.querySelector("strong"), file.name);
  renderText(row.querySelector("span"), file.status);
  renderText(row.querySelector(".error"), file.error);
  renderWarnings(row.querySelector("ul"), file.warnings);
  Object.assign(row.querySelector("a"), { hidden: !file.url, href: file.url, download: file.saveAs });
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
  if (response.status === 403 || error?.includes("API key")) {
    update({ keyIsAccepted: false, settings: { ...state.settings, keyRequired: true } });
    throw new Error(state.key ? "That API key is wrong. Enter another above."
      : "This server needs an API key. Enter yours above.");
  }
  throw new Error(error ?? `The server answered ${response.status}. Try again.`);
}

async function post(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: state.key });
  const headers = { "Content-Type": "application/json" };
  return (await call(path, { method: "POST", headers, body, signal })).json();
}

function direction(source, target) {
  const { language } = state.settings;
  if (!state.languages.get(source)?.targets.length) source = language.source.code;
  const targets = state.languages.get(source).targets;
  return { source, target: targets.includes(target) ? target : targets[0] };
}

async function connect() {
  const fetched = async (path) => (await call(path)).json();
  const [settings, list] = await Promise.all([fetched("frontend/settings"), fetched("languages")]);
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
    if (request.signal.aborted) return;
    const message = signal.aborted ? "The server has not answered. Try a shorter text." : error.message;
    update({ choices: [], progress: null, error: message });
    if (error instanceof Unreachable && !signal.aborted) timer = setTimeout(() => translate(true), RETRY_MS);
  } finally {
    clearTimeout(slow);
  }
}

async function upload(file, row, fields) {
  if (file.size > state.settings.fileLimit) {
    throw new Error(`The file is over the limit of ${state.settings.fileLimit / 2 ** 20} MiB. Split it.`);
  }
  // A folder arrives as a file that cannot be read.
  const content = await file.arrayBuffer().catch(() => null);
  if (!content) throw new Error("A folder cannot be translated here. Drop the files in it.");
  row.status = "is being translated…";
  render();
  const body = new FormData();
  for (const field of Object.entries({ ...fields, api_key: state.key })) body.append(...field);
  body.append("file", new Blob([content]), file.name);
  const { translatedFileUrl, account, warnings } = await (await call("translate_file", { method: "POST", body })).json();
  // It is fetched at once, because the server keeps it for only a while. Behind a proxy, the server
  // does not know its own address.
  const name = translatedFileUrl.split("/").pop();
  const url = URL.createObjectURL(await (await call(`download_file/${name}`)).blob());
  const status = `${account.model} from the model, ${account.memory} from the memory, ` +
    `${account.copied} copied, ${account.kept} kept, ${account.withheld} withheld`;
  return { status, warnings, url, saveAs: file.name.replace(/\.pot$/i, ".po") };
}

// What the user does

function addFiles(files) {
  const { source, target } = state;
  for (const file of files) {
    const row = { name: file.name, status: "is waiting…", error: "", warnings: [], url: "", saveAs: "" };
    update({ files: [...state.files, row] });
    const done = (outcome) => {
      Object.assign(row, outcome);
      render();
    };
    uploads = uploads.then(() => upload(file, row, { source, target })).then(done, (error) => {
      const unreachable = "The server cannot be reached. Drop the file again once it runs.";
      done({ status: "", error: error instanceof Unreachable ? unreachable : error.message });
      $("files").children[state.files.indexOf(row)].scrollIntoView({ block: "nearest" });
    });
  }
  $("files").lastElementChild?.scrollIntoView({ block: "nearest" });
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
// The browser restores the text after Back or a reload, and only then is it there to translate.
addEventListener("pageshow", () => translateSoon(0, true));
