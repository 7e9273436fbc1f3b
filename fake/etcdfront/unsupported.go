package etcdfront

import (
	"context"
	"reflect"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// The fake has no watches, leases or auth. Each type here embeds a nil interface, so that it still compiles when clientv3 gains
// a call.

type noWatcher struct{ clientv3.Watcher }

func (noWatcher) Watch(context.Context, string, ...clientv3.OpOption) clientv3.WatchChan {
	cancelled := clientv3.WatchResponse{Canceled: true}
	// clientv3 has this field only from 3.7 on. Before that, the response's error cannot be chosen.
	if reason := reflect.ValueOf(&cancelled).Elem().FieldByName("CancelReason"); reason.IsValid() {
		reason.SetString(unsupported("Watch").Error())
	}
	responses := make(chan clientv3.WatchResponse, 1)
	responses <- cancelled
	close(responses)
	return responses
}

func (noWatcher) RequestProgress(context.Context) error { return unsupported("RequestProgress") }

func (noWatcher) Close() error { return nil }

type noLease struct{ clientv3.Lease }

func (noLease) Close() error { return nil }

func (noLease) KeepAlive(context.Context, clientv3.LeaseID) (<-chan *clientv3.LeaseKeepAliveResponse, error) {
	return nil, unsupported("KeepAlive")
}

func (noLease) Grant(context.Context, int64) (*clientv3.LeaseGrantResponse, error) {
	return nil, unsupported("Grant")
}

func (noLease) Revoke(context.Context, clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return nil, unsupported("Revoke")
}

func (noLease) TimeToLive(context.Context, clientv3.LeaseID, ...clientv3.LeaseOption) (*clientv3.LeaseTimeToLiveResponse, error) {
	return nil, unsupported("TimeToLive")
}

func (noLease) Leases(context.Context) (*clientv3.LeaseLeasesResponse, error) {
	return nil, unsupported("Leases")
}

func (noLease) KeepAliveOnce(context.Context, clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	return nil, unsupported("KeepAliveOnce")
}

type noAuth struct{ clientv3.Auth }

func (noAuth) Authenticate(context.Context, string, string) (*clientv3.AuthenticateResponse, error) {
	return nil, unsupported("Authenticate")
}

func (noAuth) AuthEnable(context.Context) (*clientv3.AuthEnableResponse, error) {
	return nil, unsupported("AuthEnable")
}

func (noAuth) AuthDisable(context.Context) (*clientv3.AuthDisableResponse, error) {
	return nil, unsupported("AuthDisable")
}

func (noAuth) AuthStatus(context.Context) (*clientv3.AuthStatusResponse, error) {
	return nil, unsupported("AuthStatus")
}

func (noAuth) UserAdd(context.Context, string, string) (*clientv3.AuthUserAddResponse, error) {
	return nil, unsupported("UserAdd")
}

func (noAuth) UserAddWithOptions(context.Context, string, string, *clientv3.UserAddOptions) (*clientv3.AuthUserAddResponse, error) {
	return nil, unsupported("UserAddWithOptions")
}

func (noAuth) UserDelete(context.Context, string) (*clientv3.AuthUserDeleteResponse, error) {
	return nil, unsupported("UserDelete")
}

func (noAuth) UserChangePassword(context.Context, string, string) (*clientv3.AuthUserChangePasswordResponse, error) {
	return nil, unsupported("UserChangePassword")
}

func (noAuth) UserGrantRole(context.Context, string, string) (*clientv3.AuthUserGrantRoleResponse, error) {
	return nil, unsupported("UserGrantRole")
}

func (noAuth) UserGet(context.Context, string) (*clientv3.AuthUserGetResponse, error) {
	return nil, unsupported("UserGet")
}

func (noAuth) UserList(context.Context) (*clientv3.AuthUserListResponse, error) {
	return nil, unsupported("UserList")
}

func (noAuth) UserRevokeRole(context.Context, string, string) (*clientv3.AuthUserRevokeRoleResponse, error) {
	return nil, unsupported("UserRevokeRole")
}

func (noAuth) RoleAdd(context.Context, string) (*clientv3.AuthRoleAddResponse, error) {
	return nil, unsupported("RoleAdd")
}

func (noAuth) RoleGrantPermission(context.Context, string, string, string, clientv3.PermissionType) (*clientv3.AuthRoleGrantPermissionResponse, error) {
	return nil, unsupported("RoleGrantPermission")
}

func (noAuth) RoleGet(context.Context, string) (*clientv3.AuthRoleGetResponse, error) {
	return nil, unsupported("RoleGet")
}

func (noAuth) RoleList(context.Context) (*clientv3.AuthRoleListResponse, error) {
	return nil, unsupported("RoleList")
}

func (noAuth) RoleRevokePermission(context.Context, string, string, string) (*clientv3.AuthRoleRevokePermissionResponse, error) {
	return nil, unsupported("RoleRevokePermission")
}

func (noAuth) RoleDelete(context.Context, string) (*clientv3.AuthRoleDeleteResponse, error) {
	return nil, unsupported("RoleDelete")
}
