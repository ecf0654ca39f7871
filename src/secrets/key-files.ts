// Recognises keys and logins that no setting names.

export const KEY_FILE = /(^|\/)(id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.pgpass|\.git-credentials)$|\.(p12|pfx|jks)$/;
export const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/=]{40}/;
