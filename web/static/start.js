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
