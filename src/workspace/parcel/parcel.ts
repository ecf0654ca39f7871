// A parcel takes files and a note to another machine, as a commit under `refs/covey/` on a git remote.

export interface ParcelRef {
  ref: string;
  /** The receiver checks that the ref holds this commit. */
  commit: string;
}
