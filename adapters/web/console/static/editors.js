// The dialog and the fields with which lines and passages are written.

import { button, confirmFirst, field, form, openDialog, submit, textArea } from "./controls.js";
import { h } from "./dom.js";
import { withDraft } from "./drafts.js";

const SCOPES = "public, community:PLATFORM/ID, room:PLATFORM/COMMUNITY/ID or private:PLATFORM:USER";

/**
 * @param {string} label
 * @param {string} name
 * @param {string} scope
 * @param {Attributes} attributes
 */
export function scopeField(label, name, scope, attributes) {
  return field(label, name, scope, { list: "scopes", title: SCOPES, ...attributes });
}

/** @param {string} words @param {string} scope */
export function textAndAudienceFields(words, scope) {
  return [
    textArea("Text", "text", words, { required: true }),
    scopeField("Audience", "audience", scope, { required: true }),
    h("p.soft", SCOPES),
  ];
}

/**
 * Opens a form in a dialog. Closing it keeps the typing for the next time, and saving does not.
 * @param {Page} page
 * @param {object} editor
 * @param {string} editor.title
 * @param {string | number} [editor.about] Tells its draft from those of others with that title.
 * @param {Child} editor.fields
 * @param {(values: FormValues) => Promise<unknown>} editor.save
 * @param {{ warning: string, action: () => Promise<unknown> }} [editor.remove]
 */
export function openEditor(page, { title, about, fields, save, remove }) {
  /** @param {Promise<unknown>} saving */
  async function finish(saving) {
    await saving;
    element.reset();
    dialog.close();
    await page.update();
  }
  const confirmRemoval = () =>
    remove &&
    confirmFirst("Remove it?", remove.warning, "Remove it", () => finish(remove.action()));
  const removal = remove && button("Remove", confirmRemoval, "danger");
  const element = form(
    (values) => finish(save(values)),
    fields,
    h(".row.spread", submit("Save"), removal),
  );
  const dialog = openDialog(title, withDraft(`${page.bot.name}:${title}:${about}`, element));
}
