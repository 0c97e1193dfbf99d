// Starts a report file. It follows the page's own module, whose default export is `init`.

try {
  const packed = atob(document.getElementById("auxscope-page").textContent.trim());
  const bytes = Uint8Array.from(packed, (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  await init({ module_or_path: await new Response(stream).arrayBuffer() });
} catch (error) {
  document.body.dataset.state = "error";
  const notice = document.createElement("p");
  notice.className = "crash";
  notice.textContent = `This report could not start. It needs a browser of 2023 or later. (${error})`;
  document.body.prepend(notice);
}
