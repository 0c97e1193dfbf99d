import init, { expect_report_file, receive } from "./worker.js";

// Fetched with the decoders, so that no server can tell when a report is made.
const asset = (path, read) =>
  fetch(path)
    .then((response) => (response.ok ? response[read]() : null))
    .catch(() => null);
const parts = Promise.all([asset("report-file.txt", "text"), asset("web_bg.wasm", "arrayBuffer")]);
// Messages come before the decoders have loaded, so the listener cannot wait for them.
const ready = init().then(() => expect_report_file(parts));
self.onmessage = ({ data }) => ready.then(() => receive(data));
// Only an error event reaches the page.
self.onunhandledrejection = ({ reason }) => self.reportError(reason);
