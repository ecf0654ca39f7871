import { createCipheriv, randomBytes, randomUUID } from "node:crypto";
import { appendFileSync, existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FileVersion } from "../../store/checkpoints.ts";
import { sessionFolder } from "../../store/session-folder.ts";
import { type DiskFile, forEachChunk } from "../disk.ts";
import { idOf, isUnread, readVersion, versionOfStaged } from "./file-version.ts";

/** Gives a new file its bytes, by calling `append` at least once. */
type Filler = (append: (bytes: Buffer) => void) => void;

/**
 * Holds the bytes of file versions, each in a file named by its id. To restore a file exactly, they must include its
 * secrets, so they are encrypted with a key that lies with the API keys, where no agent may read.
 */
export class ContentStore {
  #key: Buffer | undefined;

  constructor(
    private readonly home: string,
    readonly folder: string,
  ) {}

  /** The store for a session's checkpoints. It is deleted with the session. */
  static ofSession(home: string, session: string): ContentStore {
    return new ContentStore(home, join(sessionFolder(home, session), "checkpoints"));
  }

  has(id: string): boolean {
    return existsSync(join(this.folder, id));
  }

  /** Returns `null` if the bytes were not kept or are damaged. */
  read(id: string): Buffer | null {
    const bytes = this.has(id) ? this.#cipherFor(id).update(readFileSync(join(this.folder, id))) : null;
    return bytes && idOf(bytes) === id ? bytes : null;
  }

  save(id: string, bytes: Buffer): void {
    if (!this.has(id)) this.#write(id, (append) => append(bytes));
  }

  saveFile(file: DiskFile): FileVersion {
    const { version, bytes } = readVersion(file);
    if (bytes) this.save(version.id, bytes);
    return version;
  }

  /** As `saveFile`, for a file that nothing else changes, which can therefore be read twice and in pieces. */
  saveStaged(file: DiskFile): FileVersion {
    const version = versionOfStaged(file);
    if (!isUnread(version) && !this.has(version.id)) this.#write(version.id, (append) => forEachChunk(file, append));
    return version;
  }

  /** Adds a version from another store of the same user directory, without copying it. Returns whether this store has it. */
  adopt(other: ContentStore, id: string): boolean {
    if (this.has(id)) return true;
    if (!other.has(id)) return false;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    linkSync(join(other.folder, id), join(this.folder, id));
    return true;
  }

  #write(id: string, fill: Filler): void {
    const cipher = this.#cipherFor(id);
    createWhole(join(this.folder, id), (append) => fill((bytes) => append(cipher.update(bytes))), renameSync);
  }

  #cipherFor(id: string) {
    this.#key ??= loadKey(this.home);
    return cipherOf(this.#key, id);
  }
}

/** In counter mode, encrypting and decrypting are the same. The id is a safe nonce, as it differs for different bytes. */
const cipherOf = (key: Buffer, id: string) => createCipheriv("aes-256-ctr", key, Buffer.from(id.slice(0, 32), "hex"));

/** Encrypts or decrypts a version that is kept outside a store. `id` is that of its plain bytes. */
export const applyCipher = (home: string, id: string, bytes: Buffer): Buffer =>
  cipherOf(loadKey(home), id).update(bytes);

function loadKey(home: string): Buffer {
  const file = join(home, "keys", "checkpoints");
  try {
    // Unlike a rename, a link never replaces the key that another process has just made.
    if (!existsSync(file)) createWhole(file, (append) => append(randomBytes(32)), linkSync);
  } catch (error) {
    if (!existsSync(file)) throw error;
  }
  return readFileSync(file);
}

/** Writes to a temporary name first, so that the file never exists in part. */
function createWhole(file: string, fill: Filler, publish: (draft: string, file: string) => void): void {
  const draft = `${file}.${randomUUID()}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  try {
    fill((bytes) => appendFileSync(draft, bytes, { mode: 0o600 }));
    publish(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}
