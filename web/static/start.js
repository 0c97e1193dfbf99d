import init from "./web.js";

try {
  await init();
} catch (error) {
  document.body.dataset.state = "error";
  const notice = document.createElement("p");
  notice.className = "crash";
  notice.textContent = `auxscope could not start. It needs WebAssembly with SIMD: Chrome 91, Firefox 114, Safari 16.4 or later. (${error})`;
  document.body.prepend(notice);
}

// `auxscope view` serves under a new token each time, so nothing kept for that address would be used again.
if (!/^\/[0-9a-f]{32}\/$/.test(location.pathname)) {
  // Without a service worker, as on plain HTTP, the page works all the same while it is online.
  navigator.serviceWorker
    ?.register("sw.js")
    .then((registration) => registration.update())
    .catch(() => {});
}
