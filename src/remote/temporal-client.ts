// The part of Temporal's client that Covey uses. The build makes it one file, which the command and the library share.
export { Connection } from "@temporalio/client";
