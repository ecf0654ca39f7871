/** For whatever is not in the bundle. The command's chunks cannot `import()`, so their loader lends them this. */
export const importModule = <Module>(specifier: string): Promise<Module> => import(specifier);
