// The service worker: it keeps one release whole, for use offline. scripts/site-finish puts RELEASE and FILES above.
//
// A page names only the files of its own release's folder, so old and new never mix. The page comes from
// the network when there is one, and so a new release shows at the next visit.

const HOME = self.registration.scope;
// Several copies of the site may share an origin, and with it the list of caches.
const PREFIX = `auxscope ${HOME} `;
/** How long a slow network may take, in milliseconds, before the kept page is shown. */
const PATIENCE = 3000;

async function install() {
  const page = await fetch(`${HOME}index.html`, { cache: "no-cache" });
  const html = await page.text();
  if (!page.ok || !html.includes(`"${RELEASE}/"`)) throw new Error("the site is being replaced");
  // Caches are listed oldest first, and a release that comes back must count as the newest.
  await caches.delete(PREFIX + RELEASE);
  const cache = await caches.open(PREFIX + RELEASE);
  // Not through the HTTP cache: in a private window, two readers of a file that is too large for it can fail.
  await cache.addAll(FILES.map((file) => new Request(`${HOME}${RELEASE}/${file}`, { cache: "no-store" })));
  await cache.put(HOME, new Response(html, { headers: { "Content-Type": "text/html; charset=utf-8" } }));
  await self.skipWaiting();
}

/** The release before this one stays, for the tabs that still run it. */
async function activate() {
  const others = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== PREFIX + RELEASE);
  await Promise.all(others.slice(0, -1).map((name) => caches.delete(name)));
  await self.clients.claim();
}

/** The page of the newest whole release, which may have been kept by a worker that is yet to take over. */
async function keptPage() {
  const names = (await caches.keys()).filter((name) => name.startsWith(PREFIX));
  const pages = await Promise.all(names.map((cacheName) => caches.match(HOME, { cacheName })));
  return pages.filter(Boolean).pop();
}

async function page(request) {
  const fresh = fetch(request, { cache: "no-cache" });
  const kept = await keptPage();
  if (!kept) return fresh;
  const late = new Promise((done) => setTimeout(done, PATIENCE, kept));
  const sound = fresh.then((response) => (response.status < 500 ? response : kept)).catch(() => kept);
  return Promise.race([sound, late]);
}

async function asset(request) {
  return (await caches.match(request, { ignoreVary: true })) ?? fetch(request);
}

self.addEventListener("install", (event) => event.waitUntil(install()));
self.addEventListener("activate", (event) => event.waitUntil(activate()));
self.addEventListener("fetch", (event) => {
  const { url, method, mode } = event.request;
  if (method !== "GET" || !url.startsWith(HOME)) return;
  const [path] = url.slice(HOME.length).split(/[?#]/);
  if (mode === "navigate" && (path === "" || path === "index.html")) event.respondWith(page(event.request));
  // Captures hosted beside the site are left to the browser, and never kept.
  else if (FILES.includes(path.replace(/^\d+\//, ""))) event.respondWith(asset(event.request));
});
