// Package installed finds the servers that scripts/install-servers put in place.
package installed

import (
	"fmt"
	"os"
	"path/filepath"
)

// Dir returns the directory of an installed server, such as "kubernetes" or
// "opensearch-3". If it is missing, the error says how to install it.
func Dir(name string) (string, error) {
	tools := os.Getenv("QUORATE_TOOLS")
	if tools == "" {
		cache := os.Getenv("XDG_CACHE_HOME")
		if cache == "" {
			cache = filepath.Join(os.Getenv("HOME"), ".cache")
		}
		tools = filepath.Join(cache, "quorate")
	}
	dir := filepath.Join(tools, name)
	if _, err := os.Stat(filepath.Join(dir, "bin")); err != nil {
		return "", fmt.Errorf("%s is not installed; run scripts/install-servers: %w", name, err)
	}
	return dir, nil
}
