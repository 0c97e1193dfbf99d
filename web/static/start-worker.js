import init, { expect_report_file, receive } from "./worker.js";

// Fetched with the decoders, so that no server can tell when a report is made.
const template = fetch("report-file.txt")
  .then((response) => (response.ok ? response.text() : null))
  .catch(() => null);
// Messages come before the decoders have loaded, so the listener cannot wait for them.
const ready = init().then(() => expect_report_file(template));
self.onmessage = ({ data }) => ready.then(() => receive(data));
// Only an error event reaches the page.
self.onunhandledrejection = ({ reason }) => self.reportError(reason);
