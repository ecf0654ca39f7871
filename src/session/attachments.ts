// Reads the files that a prompt names. The prompt may come from a project or a pipe, so it gets no more than the main
// agent's `read` would get unasked.

import { readdirSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";
import { CHARS_PER_IMAGE } from "../agent/context-window.ts";
import { messageOf } from "../base/errors.ts";
import { expandTilde, physicalPath } from "../base/paths.ts";
import { count, megabytes } from "../base/text.ts";
import { tryStat } from "../base/try-stat.ts";
import type { GivenFile } from "../contract/sessions.ts";
import type { Judge } from "../policy/judge.ts";
import { isEnvFile, secretsInEnvFile } from "../secrets/env-file.ts";
import type { Attachment } from "../store/inbox.ts";
import { imageTypeOf, showFile } from "../tools/files/read.ts";
import { digestOf } from "../tools/files/seen-files.ts";
import type { SharedToolServices } from "../tools/tool-context.ts";
import { findMentions, type Mention, type NamedFile } from "./mentions.ts";

const MAX_FILES = 20;
const MAX_FILE_BYTES = 10_000_000;
/** In base64, this stays below the smallest request that the providers take, which is 20 MB. */
const MAX_IMAGE_BYTES_IN_ALL = 12_000_000;
const MAX_FOLDER_ENTRIES = 200;
/** With less room than this, the start of a file is not worth attaching. */
const MIN_CHARS = 200;

export interface AttachmentServices extends Pick<SharedToolServices, "userHome" | "secrets" | "secretFiles"> {
  cwd: string;
  judge: Judge;
  hasReadTool: boolean;
  maxCharsEach: number;
  maxCharsInAll: number;
  warn(text: string): void;
}

interface FoundFile extends NamedFile {
  /** With links followed. */
  file: string;
  /** Missing if a front has given a file that is not on the disk. */
  stats: Stats | undefined;
  isBare: boolean;
  given?: GivenFile;
}

/** The attachments of one prompt. */
export class AttachmentReader {
  #charsLeft: number;
  #imageBytes = 0;

  constructor(private readonly services: AttachmentServices) {
    this.#charsLeft = services.maxCharsInAll;
  }

  read(prompt: string, given: readonly GivenFile[] = []): Attachment[] {
    const named = new Map<string, FoundFile>();
    const mentioned = findMentions(prompt).flatMap((mention) => this.#find(mention) ?? []);
    for (const [at, found] of [...given.map((file) => this.#locate(file)), ...mentioned].entries()) {
      const key = JSON.stringify([found.file || at, found.lines]);
      if (!named.has(key)) named.set(key, found);
    }
    const attachments = [...named.values()].slice(0, MAX_FILES).flatMap((found) => this.#attach(found) ?? []);
    if (named.size <= MAX_FILES) return attachments;
    return [...attachments, this.#leaveOut(count(named.size - MAX_FILES, "more file"), `a prompt takes ${MAX_FILES}.`)];
  }

  #find({ readings, isBare }: Mention): FoundFile | undefined {
    const { cwd, userHome } = this.services;
    for (const reading of readings) {
      const file = physicalPath(cwd, expandTilde(reading.path, userHome));
      const stats = tryStat(file);
      if (stats && (!isBare || stats.isFile())) return { ...reading, file, stats, isBare };
    }
    return undefined;
  }

  #locate(given: GivenFile): FoundFile {
    const { path, lines, isOnDisk } = given;
    const file = isOnDisk && !path.includes("\0") ? physicalPath(this.services.cwd, path) : "";
    return { path, lines, file, stats: tryStat(file), isBare: false, given };
  }

  #attach(found: FoundFile): Attachment | undefined {
    const { path } = found;
    try {
      this.#checkAllowed(found);
      const content = this.#contentOf(found);
      if (!content) return undefined;
      this.#charsLeft -= content.text.length + (content.image ? CHARS_PER_IMAGE : 0);
      const text = content.text.replace(/<(?=\/?attachment\b)/gi, "&lt;");
      return { ...content, path, text: `<attachment path=${JSON.stringify(path)}>\n${text}\n</attachment>` };
    } catch (error) {
      return this.#leaveOut(path, messageOf(error));
    }
  }

  #leaveOut(what: string, why: string): Attachment {
    const text = `Not attached: ${what}: ${why}`;
    this.services.warn(text);
    return { text: `[${text}]` };
  }

  #contentOf(found: FoundFile): Attachment | undefined {
    if (found.given?.content) return this.#showGiven(found, found.given.content);
    return found.stats?.isDirectory() ? { text: this.#list(found) } : this.#readFile(found);
  }

  /** It does not count as a read of the file, which may differ on the disk. */
  #showGiven({ path, file, lines }: FoundFile, content: NonNullable<GivenFile["content"]>): Attachment {
    const { cwd, secrets, secretFiles, maxCharsEach } = this.services;
    const bytes = "text" in content ? Buffer.from(content.text) : Buffer.from(content.base64, "base64");
    if (bytes.length > MAX_FILE_BYTES) throw new Error(`it is over ${megabytes(MAX_FILE_BYTES)}.`);
    if (imageTypeOf(bytes)) this.#countImage(bytes);
    secretFiles.watchPath(cwd, file || ".");
    if (isEnvFile(path) || isEnvFile(file))
      for (const secret of secretsInEnvFile(bytes.toString())) secrets.add(secret);
    const page = { secrets, outputLimit: () => Math.min(maxCharsEach, this.#charsLeft) };
    const { text, image } = showFile({ path, bytes, file }, page, () => {});
    const range = lines ? `Lines ${lines.first} to ${lines.last}, numbered from 1, as` : "As";
    const origin = file && !image ? `[${range} in the user's editor. The saved file may differ.]\n` : "";
    return { text: origin + secrets.redact(text), image };
  }

  #checkAllowed({ path, given }: FoundFile): void {
    const { judge, hasReadTool } = this.services;
    const isFile = given?.isOnDisk !== false;
    if (isFile && !hasReadTool) throw new Error("the main agent has no read tool.");
    const objection = isFile && judge.call("read", { kind: "read", path }, { path });
    if (objection) throw new Error(`${objection.reason}.`);
    if (this.#charsLeft < MIN_CHARS) throw new Error("the other attachments leave no room in the context window.");
  }

  #list({ path, file }: FoundFile): string {
    const entries = readdirSync(file, { withFileTypes: true }).filter(({ name }) => name !== ".git");
    const names = entries
      .slice(0, MAX_FOLDER_ENTRIES)
      .filter(({ name }) => this.services.judge.mayRead(join(expandTilde(path, this.services.userHome), name)))
      .map((entry) => entry.name + (entry.isDirectory() ? "/" : ""));
    if (entries.length > MAX_FOLDER_ENTRIES) names.push(`[And ${entries.length - MAX_FOLDER_ENTRIES} more.]`);
    return names.join("\n") || "[The folder is empty.]";
  }

  #readFile({ path, file, stats, lines, isBare }: FoundFile): Attachment | undefined {
    const { cwd, secrets, secretFiles, maxCharsEach } = this.services;
    if (!stats) throw new Error("there is no such file.");
    if (!stats.isFile()) throw new Error("it is not a regular file.");
    if (stats.size > MAX_FILE_BYTES) throw new Error(`it is over ${megabytes(MAX_FILE_BYTES)}.`);
    const learnSecretsIn = secretFiles.watchPath(cwd, path);
    const bytes = readFileSync(file);
    if (imageTypeOf(bytes)) this.#countImage(bytes);
    else if (isBare) return undefined;

    let read: Attachment["read"];
    const { text, image } = showFile(
      { path, bytes, file, offset: lines?.first, limit: lines && lines.last - lines.first + 1 },
      { secrets, outputLimit: () => Math.min(maxCharsEach, this.#charsLeft) },
      (first, next) => {
        read = { file, digest: digestOf(bytes), first, next };
      },
    );
    learnSecretsIn(text);
    return { text: secrets.redact(text), image, read };
  }

  #countImage({ length }: Buffer): void {
    if (this.#imageBytes + length > MAX_IMAGE_BYTES_IN_ALL)
      throw new Error(`the images of a prompt may have ${megabytes(MAX_IMAGE_BYTES_IN_ALL)} in all.`);
    this.#imageBytes += length;
  }
}
