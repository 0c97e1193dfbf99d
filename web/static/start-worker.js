import init, { receive } from "./worker.js";

// Messages come before the decoders have loaded, so the listener cannot wait for them.
const ready = init();
self.onmessage = ({ data }) => ready.then(() => receive(data));
// Only an error event reaches the page.
self.onunhandledrejection = ({ reason }) => self.reportError(reason);
