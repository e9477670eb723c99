// Keeps what was typed and not yet saved, for as long as the browser's tab lives.

import { h } from "./dom.js";

/** @param {string} key @returns {unknown} */
export function readDraft(key) {
  return JSON.parse(sessionStorage.getItem(`draft:${key}`) ?? "null");
}

/** @param {string} key @param {object | null} draft Null removes it. */
export function writeDraft(key, draft) {
  if (draft) sessionStorage.setItem(`draft:${key}`, JSON.stringify(draft));
  else sessionStorage.removeItem(`draft:${key}`);
}

/**
 * Fills a form with its draft, and keeps each change from now on. Resetting the form drops it.
 * @param {string} key
 * @param {HTMLFormElement} form
 */
export function withDraft(key, form) {
  const draft = /** @type {FormValues | null} */ (readDraft(key));
  for (const [name, value] of Object.entries(draft ?? {})) {
    const field = form.elements.namedItem(name);
    if (field && "value" in field) field.value = value;
  }
  const discard = h("button.quiet", { type: "reset" }, "Discard it");
  const notice = h("p.soft", "Your earlier typing is kept here. ", discard);
  if (draft && Object.values(draft).some(Boolean)) form.append(notice);
  form.addEventListener("input", () => writeDraft(key, Object.fromEntries(new FormData(form))));
  form.addEventListener("reset", () => {
    writeDraft(key, null);
    notice.remove();
  });
  return form;
}
